"""`isoloom train`: each module here is a model's sub-command."""

from ...lazy_group import LazyGroup

command = LazyGroup("train", __name__, "model", help="Train a model on a dataset's train split.")
