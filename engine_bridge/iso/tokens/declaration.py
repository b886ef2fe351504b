"""The game's tokens: its living bodies and live effects, and what the dynamics decide for each."""

from functools import partial

import numpy as np

from ...protocol import EngineSpec
from ...records import Field, Rows
from ...tokens.declaration import Computed, Edits, Flags, Input, Near, Prefix, Target, Tokens, TokenTable
from ...tokens.excerpts import Excerpt
from ...tokens.layout import Arrays
from ...tokens.maps import Grid
from .. import state
from ..codes import ANIM_PHASES, Block
from ..geometry import CELL
from ..prefix import assembly, drawing, tokenizing
from ..prefix import fields as prefix_fields
from ..rulebook import PORTAL_EFFECT, Rules, harms
from . import fields, samples
from .labels import effect_labels, entity_labels

_CLOCKS = ("windup", "active", "recovery")
_PHASES = max(ANIM_PHASES)
_FLOORS = 5
_BODY_ROOM = 32
"""Bodies are near while the widest two would have less than this between them."""
_DIGITS = 10 ** np.arange(fields.CELLS_AROUND - 1, -1, -1, dtype=np.int32)

_ENTITY_INPUTS: tuple[str | Input, ...] = (
    *("kind", "team", "z", "facing", "hp", "max_hp", "anim_mode", "branch", "skill", *_CLOCKS),
    *("cooldown_1", "cooldown_2", "cooldown_3", "stun", "slow", "knockback", "knock_direction", "damage"),
    *("move", "button", "radius", "speed"),
    Input("anim_phase", classes=_PHASES),
)
_EFFECT_INPUTS: tuple[str | Input, ...] = (
    *("kind", "team", "z", "facing", "age", "impact", "radius", "beat"),
    *(Input(flag, classes=2) for flag in ("landed", "harms", "heals")),
)
_ENTITY_TARGETS = (
    Target("branch", "class", weight=4),
    Target("facing", "class"),
    Target("launch", "class", classes=2),
    Target("damage", "integer", weight=2),
    *(Target(name, "class", known="all_known") for name in ("started", *_CLOCKS, "knock", "anim_mode")),
    *(Target(name, "integer", known="all_known") for name in ("heal", "stun", "slow")),
    Target("anim_phase", "class", classes=_PHASES, known="all_known", weight=0.25),
)


def declare_tokens(rules: Rules) -> Tokens:
    widest = int(rules.kinds["radius"].max())
    reach = widest + int(rules.skills["radius"].max())
    ground = _DecimalGrid(("block", Input("floor", classes=_FLOORS)), CELL, outside={"block": Block.EVERYTHING})
    entities = TokenTable(
        "entities",
        _ENTITY_INPUTS,
        _ENTITY_TARGETS,
        past=("move", "branch"),
        near=(Near("entities", 2 * widest + _BODY_ROOM), Near("effects", reach)),
        relative=("z", "slot"),
        map=ground,
        where=_is_alive,
        derived=Computed(fields.BODY, partial(_body, rules)),
        labels=Computed((*state.OUTCOMES.fields, *fields.KNOWN), entity_labels),
    )
    effects = TokenTable(
        "effects",
        _EFFECT_INPUTS,
        (Target("impact", "class"),),
        key="effect_id",
        near=(Near("entities", reach),),
        relative=("z",),
        map=ground,
        where=_is_live,
        derived=Computed(fields.NATURE, partial(_nature, rules)),
        labels=Computed(fields.IMPACTS.fields, effect_labels),
    )
    prefix = Prefix(
        prefix_fields.PAIR,
        prefix_fields.LAYOUT,
        prefix_fields.TABLES,
        tokenizing.tokenize,
        assembly.unpack_frames,
        assembly.assemble,
        drawing.film,
    )
    edits = Edits(fields.EDITS, partial(samples.left_to_set, rules))
    return Tokens((entities, effects), _enters_area, edits, samples.SlotSamples(), prefix, samples.warm_up)


class _DecimalGrid(Grid):
    """Stores a column's nine cells as the digits of one number. It also gives each floor less the middle one."""

    def stored(self, spec: EngineSpec) -> tuple[Field, ...]:
        return fields.GROUND

    def inputs(self, spec: EngineSpec) -> tuple[Input, ...]:
        return (*super().inputs(spec), *(Input(f"rise_{cell}", classes=2 * _FLOORS - 1) for cell in range(self.count)))

    def pack(self, around: Arrays) -> Arrays:
        return {f"{name}s": values @ _DIGITS for name, values in around.items()}

    def unpack(self, rows: Rows) -> Arrays:
        digits = {name: rows[f"{name}s"] // _DIGITS[:, None] % 10 for name in ("block", "floor")}
        digits["rise"] = digits["floor"] - digits["floor"][self.count // 2] + _FLOORS - 1  # Codes count from 0.
        return {f"{name}_{cell}": values for name, cells in digits.items() for cell, values in enumerate(cells)}


def _is_alive(entities: Rows) -> Flags:
    flags: Flags = entities["died_at"] == state.NEVER
    return flags


def _is_live(effects: Rows) -> Flags:
    flags: Flags = (effects["kind"] > PORTAL_EFFECT) & (effects["fade"] == 0)
    return flags


def _enters_area(excerpt: Excerpt) -> Flags:
    flags: Flags = np.diff(excerpt.world["area"], prepend=0) != 0
    return flags


def _body(rules: Rules, excerpt: Excerpt, entities: Arrays) -> Arrays:
    return {name: rules.kinds[name][entities["kind"]] for name in ("radius", "speed")}


def _nature(rules: Rules, excerpt: Excerpt, effects: Arrays) -> Arrays:
    skills, kinds, ages = rules.skills, effects["kind"], effects["age"]
    pulses = skills["pulse"][kinds]
    return {
        "radius": skills["radius"][kinds],
        "beat": np.where(pulses > 0, ages % np.maximum(pulses, 1), ages),
        "harms": harms(skills)[kinds],
        "heals": (skills["heal"] > 0)[kinds],
    }
