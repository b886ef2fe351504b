"""What a client may say, checked before anything acts on it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from .keys import KEYS

PROTOCOL = 1
LONGEST_NAME = 24
_JOINERS = {0x200C: None, 0x200D: None}
"""Invisible, but Persian, Indic scripts and emoji need them."""

Code = Literal["bad_message", "protocol", "not_now", "server_full", "unknown_key", "replaced", "too_fast"]


class Refusal(InputError):
    """Goes back to the client as an `error` message."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def _name(text: str) -> str:
    name = text.strip()
    visible = name.translate(_JOINERS)
    if not (visible.strip() and visible.isprintable() and len(name) <= LONGEST_NAME):
        raise ValueError(f"Give 1 to {LONGEST_NAME} printable characters")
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


class Join(_Message):
    type: Literal["join"]
    protocol: Annotated[int, AfterValidator(_spoken)]
    name: Annotated[str, AfterValidator(_name)]
    hero_class: Annotated[str, _among("class", HERO_CLASSES)] = Field(alias="class")
    bot: bool = False


class Rejoin(_Message):
    type: Literal["rejoin"]
    protocol: Annotated[int, AfterValidator(_spoken)]
    key: str


class Start(_Message):
    type: Literal["start"]


class Leave(_Message):
    type: Literal["leave"]


class Input(_Message):
    """It names no hero: a connection moves the one in its own seat."""

    type: Literal["input"]
    keys: Annotated[list[Annotated[str, _among("key", KEYS)]], Field(max_length=len(KEYS))]
    seq: Annotated[int, Field(ge=0, lt=2**53)] = 0


class Ping(_Message):
    type: Literal["ping"]
    at: float = 0


Message = Join | Rejoin | Start | Leave | Input | Ping
_READER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def read_message(text: str) -> Message:
    try:
        return _READER.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:2])) or "The message"
        raise Refusal("bad_message", f"{place} is wrong: {first['msg'].removeprefix('Value error, ')}.") from None
