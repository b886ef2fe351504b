from isoloom.engine_bridge.iso.art.drawings import PHASES, family_of
from isoloom.engine_bridge.iso.art.flare import COSTUMES
from isoloom.engine_bridge.iso.art.pack_index import SheetEntry
from support.doc_blocks import code, table
from support.doc_strings import attributes


def keys():
    return attributes(SheetEntry, ("Key of a sheet", "Meaning"))


def phases():
    return table(["Animation", *(f"`{name}`:" for name in PHASES)], [("Phases", *PHASES.values())])


def reach():
    samples = {
        "Figures, their shadows, effects and decals": "kind/wolf",
        "Bars and marks": "mark/own",
        "Props and their shadows": "prop/meadow/tree",
    }
    rows = [(sheets, *family_of(name).reach) for sheets, name in samples.items()]
    return table(["Pixels", "Sideways:", "Up:", "Down:"], rows)


def flare():
    rows = [
        (code(kind), " or else ".join(map(code, each.creatures))) for kind, each in COSTUMES.items() if each.creatures
    ]
    return table(["Kind", "Flare's creature"], rows)
