from isoloom.engine_bridge.iso.picture.window import CELL_FIELDS, EFFECT_FIELDS, ENTITY_FIELDS
from support.doc_blocks import code, table


def fields():
    sources = {"maps": CELL_FIELDS, "entities": ENTITY_FIELDS, "effects": EFFECT_FIELDS}
    return table(["Table", "Columns"], [(code(name), code(*columns)) for name, columns in sources.items()])
