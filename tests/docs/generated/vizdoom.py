import itertools

from isoloom.engine_bridge.vizdoom.declaration import SPEC
from isoloom.engine_bridge.vizdoom.game import SIZES
from isoloom.scenarios.vizdoom import Place, VizdoomStage
from support.doc_blocks import code, table
from support.doc_strings import members


def sizes():
    return f"The resolution must be 4:3, with one of these widths: {', '.join(str(width) for width, _ in SIZES)}."


def stage():
    return members(VizdoomStage, heading="On the stage")


def place():
    return members(Place, heading="On a `Place`")


def section(opening, spec):
    alike = itertools.groupby((each for each in spec.fields if each.name != "tick"), lambda each: each.doc)
    rows = [(code(*(each.name for each in fields)), doc) for doc, fields in alike]
    return f"{opening}\n\n{table(['Column', 'Meaning'], rows)}"


def tables():
    sections = [section(f"`{each.name}` has one row per {each.row}.", each) for each in SPEC.tables]
    return "\n\n".join([*sections, section("`maps` has these lists.", SPEC.map_cells)])
