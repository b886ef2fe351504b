import json
from typing import get_args

from isoloom.datasets.audit.checks import CHECKS
from isoloom.datasets.audit.thresholds import Required, SituationLimits, Thresholds
from support.doc_blocks import code, linked, table
from support.doc_strings import attribute_docs


def thresholds():
    """A check's docstring defines what it counts."""
    definitions = {check.name: linked(check.judge.__doc__ or "") for check in CHECKS}
    definitions["require_all"] = f"It lists any of {code(*get_args(Required))}."
    rows = (
        (code(name), json.dumps(field.default), f"{field.description}. {definitions[name]}")
        for name, field in Thresholds.model_fields.items()
        if name in definitions
    )
    return table(["Threshold", "Default", "What it limits"], rows)


def situation_limits():
    notes, fields = attribute_docs(SituationLimits), SituationLimits.model_fields.items()
    rows = ((code(name), f"{field.description}. {notes.get(name, '')}") for name, field in fields if field.description)
    return table(["Threshold", "What it limits"], rows)
