from typing import get_args

from isoloom.pipeline.serving.messages import Message
from support.doc_blocks import code, table


def client_messages():
    def row(message):
        fields = {each.alias or name: each for name, each in message.model_fields.items()}
        (kind,) = get_args(fields.pop("type").annotation)
        needed = [name for name, each in fields.items() if each.is_required()]
        return code(kind), code(*needed), code(*(name for name in fields if name not in needed)), message.__doc__

    return table(["`type`", "Fields", "Optional", "Does"], map(row, get_args(Message)))
