import json

from isoloom.pipeline.environments import STATE
from isoloom.pipeline.environments.party import EnvSettings
from isoloom.pipeline.environments.state_vector import PARTS
from support.doc_blocks import code, table
from support.doc_strings import attribute_docs

OTHERS = [
    (
        code("heroes"),
        code(4),
        "`PartyEnv`: the classes of `hero_0`, `hero_1`, …, or how many to draw for each episode.",
    ),
    (code("hero"), "", "`HeroEnv` and `HeroVectorEnv`: the class. By default it is drawn for each episode."),
    (code("render_mode"), "", 'With `"rgb_array"`, `render()` gives the agents\' 640×480 views.'),
]


def arguments():
    defaults = {name: value for name, value in EnvSettings() if value or value == 0}
    rows = [
        (code(name), code(json.dumps(defaults[name])) if name in defaults else "", doc)
        for name, doc in attribute_docs(EnvSettings).items()
    ]
    return table(["Argument", "Default", "Meaning"], [*OTHERS, *rows])


def state_vector():
    def row(name, doc):
        shape, fields = " × ".join(map(str, STATE[name].shape)) or 1, STATE[name].base.names
        return code(name), shape, f"{doc}. Each has {code(*fields)}" if fields else doc

    return table(["Part", "Shape", "Holds"], [row(name, doc) for name, *_, doc in PARTS])
