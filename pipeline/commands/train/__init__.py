"""`isoloom train`: each module here is a model's sub-command."""

from ...model_commands import ModelCommands

command = ModelCommands("train", __name__, help="Train a model on a dataset's train split.")
