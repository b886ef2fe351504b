"""`isoloom eval`: each module here is a model's sub-command."""

from ...lazy_group import LazyGroup

command = LazyGroup("eval", __name__, "model", help="Measure a model on a dataset's test split.")
