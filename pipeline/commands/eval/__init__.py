"""`isoloom eval`: each module here is a model's sub-command."""

from ...model_commands import ModelCommands

command = ModelCommands("eval", __name__, help="Measure a model on a dataset's test split.")
