from isoloom.engine_bridge.gym import columns
from isoloom.scenarios.gym import GymStage
from support.doc_blocks import code, table
from support.doc_strings import members


def stage():
    names = ("follow", "play", "agents", "over", "observation", "info", "random_action", "env")
    return members(GymStage, names, "On the stage")


def tables():
    def row(spec):
        described = (f"`{each.name}` ({each.doc})" for each in spec.fields if each.name not in ("tick", "entity_id"))
        return code(spec.name), spec.row, ", ".join(described)

    specs = columns.REWARDS, columns.EVENTS, columns.WORLD, columns.OBSERVATIONS, columns.TEXTS
    return table(["Table", "One row per", "Columns"], map(row, specs))
