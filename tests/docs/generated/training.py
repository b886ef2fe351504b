import json

from isoloom.pipeline.training.task import TrainingSettings
from support.doc_blocks import code, table
from support.doc_strings import attribute_docs


def settings():
    docs = attribute_docs(TrainingSettings)
    rows = [
        (code(key), "" if field.is_required() or field.default is None else code(json.dumps(field.default)), docs[key])
        for key, field in TrainingSettings.model_fields.items()
    ]
    return table(["Key", "Unless the preset sets it", "Meaning"], rows)
