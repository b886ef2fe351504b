import tomllib

from isoloom.engine_bridge.iso.rulebook import COLOURS, KIND_COLUMNS, SKILL_COLUMNS
from support.doc_blocks import code, table
from support.doc_pages import ROOT

RULES = tomllib.loads((ROOT / "engine_bridge/iso/rules.toml").read_text(encoding="utf-8"))
TRAITS = {
    "speed": "shot",
    "pierces": "pierces",
    "fan": "three at once",
    "cone": "cone",
    "dash": "dash",
    "summons": "summons",
    "heal": "heals",
    "stun": "stuns",
    "slow": "slows",
    "knocks": "throws",
}


def skill(name):
    traits = ", ".join(word for column, word in TRAITS.items() if RULES["skills"][name].get(column))
    return f"`{name}` ({traits or 'area'})"


def kinds():
    def row(name, kind):
        role = f"{kind['role']} of the {kind['environment']}" if "environment" in kind else kind["role"]
        return code(name), role, kind["hp"], kind["speed"], ", ".join(map(skill, kind["skills"]))

    headings = ["Kind", "Role", "Health:", "Speed:", "Basic attack, then special skills"]
    return table(headings, [row(*each) for each in RULES["kinds"].items()])


def columns():
    rows = [
        (code(rules), code(name), f"{column.lowest} to {column.highest}", column.doc)
        for rules, declared in (("kinds", KIND_COLUMNS), ("skills", SKILL_COLUMNS))
        for name, column in declared.items()
    ]
    return table(["Table", "Column", "Range", "Meaning"], rows)


def colours():
    return f"The colours are {code(*COLOURS)}."
