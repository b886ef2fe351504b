"""The game's protocol, as docs/protocol.md describes it.

First comes what a client may say, checked before anything acts on it; then what the server says, as JSON text.
"""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.codes import Event, Portal, Role, Team
from ...engine_bridge.iso.drivers.paths import exits_of
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, TICK_RATE
from ...engine_bridge.iso.picture.minimap import minimap
from ...engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, PORTAL_EFFECT, Rules
from ...engine_bridge.iso.state import EMPTY, HERO_SLOTS, State
from ...engine_bridge.iso.world_rules import RESPAWN_TICKS
from ...engine_bridge.records import MapRecord, Rows
from ..previews.clips import picture_url
from .match import Match, cooldowns_of
from .seats import BUTTONS, KEYS, Seat

PROTOCOL = 1
LONGEST_NAME = 24
_INVISIBLE = dict.fromkeys([*range(0x200B, 0x2010), *range(0xE0020, 0xE0080)])
"""Joiners, marks of direction and tags, which many scripts and emoji need."""
_UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
"""`str.isprintable` also refuses every space but ASCII's, and whatever is newer than this Python's Unicode."""

Code = Literal["bad_message", "protocol", "not_now", "server_full", "seat_taken", "unknown_key", "replaced", "too_fast"]

MINIMAP_WIDTH = 384

_ENTITY = {name: name for name in ("kind", "team", "x", "y", "z", "facing", "hp", "max_hp", "skill")}
_EFFECT = {name: name for name in ("kind", "team", "x", "y", "facing")}
_EVENT = {name: name for name in ("kind", "skill", "amount", "x", "y")}
_NAMES = {"team": Team.names(), "facing": DIRECTIONS}
_ROLES, _EVENTS, _PHASES = Role.names(), Event.names(), Portal.names()


class Refusal(InputError):
    """Goes back to the client as an `error` message."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def _name(text: str) -> str:
    name = text.strip()
    visible = name.translate(_INVISIBLE)
    if not visible.strip() or len(name) > LONGEST_NAME:
        raise Refusal("bad_message", f"Give a name of 1 to {LONGEST_NAME} characters.")
    for character in visible:
        if unicodedata.category(character) in _UNPRINTABLE:
            raise Refusal("bad_message", f"The name has U+{ord(character):04X}, which cannot be shown. Type it anew.")
    return name


def _among(what: str, known: tuple[str, ...]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(str(unknown_name(what, name, known)).removesuffix("."))
        return name

    return AfterValidator(check)


def _spoken(version: int) -> int:
    if version != PROTOCOL:
        raise Refusal("protocol", f"This server speaks protocol {PROTOCOL}, not {version}. Upgrade the older side.")
    return version


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Newcomer(_Message):
    protocol: Annotated[int, AfterValidator(_spoken)]
    name: Annotated[str, AfterValidator(_name)]
    bot: bool = False


class Join(Newcomer):
    """Enters the lobby. If you are there already, it changes your name and class."""

    type: Literal["join"]
    hero_class: Annotated[str, _among("class", HERO_CLASSES)] = Field(alias="class")


class TakeSeat(Newcomer):
    """Takes an open seat that `matches` lists, with its hero as it is. `match` follows at once."""

    type: Literal["take_seat"]
    seat_id: str


class Rejoin(_Message):
    """Takes your seat back on a new connection, with the `key` from `match`."""

    type: Literal["rejoin"]
    protocol: Annotated[int, AfterValidator(_spoken)]
    key: str


class Start(_Message):
    """Starts the lobby's match, with companions in the empty seats."""

    type: Literal["start"]


class Leave(_Message):
    """Gives up your place in the lobby, or your seat, for good."""

    type: Literal["leave"]


class Input(_Message):
    """Steers your own hero with all the `keys` that are now held. `seq` is an integer from 0 to 2⁵³ − 1, which comes
    back as `ack`. Outside a match it is ignored."""

    type: Literal["input"]
    keys: Annotated[list[Annotated[str, _among("key", KEYS)]], Field(max_length=len(KEYS))]
    seq: Annotated[int, Field(ge=0, lt=2**53)] = 0


class Ping(_Message):
    """Is answered by `pong`, with the same number `at`."""

    type: Literal["ping"]
    at: float = 0


Message = Join | TakeSeat | Rejoin | Start | Leave | Input | Ping
_READER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def read_message(text: str) -> Message:
    try:
        return _READER.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:2])) or "The message"
        raise Refusal("bad_message", f"{place} is wrong: {first['msg'].removeprefix('Value error, ')}.") from None


def message(kind: str, **fields: Any) -> str:
    return json.dumps({"type": kind, **fields}, separators=(",", ":"))


def hello(
    rules: Rules, skills: Sequence[str], learned: Mapping[str, bool], match_ticks: int, recording: bool, video: bool
) -> str:
    return message(
        "hello",
        protocol=PROTOCOL,
        tick_rate=TICK_RATE,
        seats=HERO_SLOTS,
        match_ticks=match_ticks,
        learned=learned,
        recording=recording,
        video=video,
        classes=[_hero_class(name, rules, skills) for name in HERO_CLASSES],
    )


def lobby(seats: Sequence[Seat], you: int) -> str:
    return message("lobby", you=you, players=[{"name": seat.name, "class": seat.hero_class} for seat in seats])


def listed_match(seats: Sequence[Seat], ticks_left: int) -> dict[str, Any]:
    """One of a `matches` message."""
    listed = [_holder(seat) | {"connected": seat.is_connected, "open": seat.is_open} for seat in seats]
    return {"ticks_left": ticks_left, "players": listed}


def seated(seat: Seat, you: int) -> str:
    return message("match", you=you, key=seat.key, **_holder(seat))


def _holder(seat: Seat) -> dict[str, str]:
    return {"seat_id": seat.seat_id, "name": seat.name, "class": seat.hero_class}


def map_fields(level: MapRecord, art: bytes) -> dict[str, Any]:
    """All of a `map` message but its `area`."""
    ground = minimap(art, level.cells, MINIMAP_WIDTH)
    picture = {"image": picture_url(ground.pixels), "width": ground.pixels.shape[1], "height": ground.pixels.shape[0]}
    return {
        "environment": level.environment,
        "width": level.cells.shape[1],
        "height": level.cells.shape[0],
        "cell": CELL,
        "exits": exits_of(level).tolist(),
        "minimap": picture | {"scale": ground.scale, "origin": ground.origin},
    }


def state(match: Match) -> str:
    tick = match.latest
    entities, effects = (rows[rows["kind"] != EMPTY] for rows in (tick.state.entities, tick.state.effects))
    roles = match.session.rules.kinds["role"][entities["kind"]].tolist()
    kinds, skills = (match.session.vocabulary[name] for name in ("kind", "skill"))
    bodies = _objects(entities, {"id": "entity_id"} | _ENTITY, kinds, skills)
    return message(
        "state",
        tick=tick.number,
        ticks_left=match.ticks - tick.number,
        area=area_of(tick.state),
        players=_players(match),
        entities=[body | {"role": _ROLES[role]} for body, role in zip(bodies, roles, strict=True)],
        effects=_objects(effects, {"id": "effect_id", "owner": "owner_id"} | _EFFECT, skills, skills),
        portal=_portal(tick.state),
        events=_objects(tick.events, {"source": "source_id", "target": "target_id"} | _EVENT, _EVENTS, skills),
    )


def over(match: Match, reason: str) -> str:
    tick = match.latest
    return message("over", reason=reason, ticks=tick.number, area=area_of(tick.state), players=_players(match))


def area_of(state: State) -> int:
    return int(state.world["area"][0])


def _objects(
    rows: Rows, columns: Mapping[str, str], kinds: Sequence[str], skills: Sequence[str]
) -> list[dict[str, Any]]:
    """`columns` says which column each field comes from. Codes become names."""
    names, values = _NAMES | {"kind": kinds, "skill": skills}, []
    for column in columns.values():
        numbers = rows[column].tolist()
        values.append([names[column][code] for code in numbers] if column in names else numbers)
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _players(match: Match) -> list[dict[str, Any]]:
    tick, players = match.latest, []
    for player, seat in enumerate(match.seats):
        hero = tick.state.entities[player]
        wait = None if hero["hp"] > 0 else max(int(hero["died_at"]) + RESPAWN_TICKS - tick.number, 0)
        live = {"ack": tick.acks[player], "cooldowns": cooldowns_of(hero), "respawn_in": wait}
        players.append({"id": player} | seat.score() | live)
    return players


def _portal(state: State) -> dict[str, Any] | None:
    places = state.effects[state.effects["kind"] == PORTAL_EFFECT][["x", "y"]].tolist()
    return next(({"phase": _PHASES[state.world["portal"][0]], "x": x, "y": y} for x, y in places), None)


def _hero_class(name: str, rules: Rules, names: Sequence[str]) -> dict[str, Any]:
    kind = rules.kinds[KINDS.index(name)]
    skills = [
        _skill(key, names[code], rules.skills[code])
        for key, code in zip(BUTTONS, kind["skills"][1:], strict=True)
        if code != EMPTY
    ]
    return {"name": name, "hp": int(kind["hp"]), "speed": int(kind["speed"]), "skills": skills}


def _skill(key: str, name: str, skill: Any) -> dict[str, Any]:
    reach = skill["offset"] + skill["radius"] + skill["dash"] * skill["active"] + skill["speed"] * skill["lifetime"]
    numbers = {"cooldown": int(skill["cooldown"]), "damage": int(skill["damage"]), "reach": int(reach)}
    return {"key": key, "name": name, **numbers}
