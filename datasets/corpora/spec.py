"""Which corpus to make: its kind, its options and its name."""

import re
from dataclasses import dataclass

from ...engine_bridge.errors import InputError, unknown_name

SIMULATOR, RENDERER = "simulator", "renderer"
DEFAULT_HISTORY = {SIMULATOR: 4, RENDERER: 1}
MAX_HISTORY = 256
MAX_STRIDE = 10_000

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


@dataclass(frozen=True)
class CorpusSpec:
    """A sample is `history` consecutive steps (ticks, or the renderer's pairs of frames), taken every `stride`."""

    kind: str
    history: int
    stride: int
    name: str


def corpus_spec(kind: str, history: int | None = None, stride: int = 1, name: str | None = None) -> CorpusSpec:
    """Checked options. Unless named, other options than the defaults give a name such as `simulator-h8-s2`."""
    if kind not in DEFAULT_HISTORY:
        raise unknown_name("corpus kind", kind, DEFAULT_HISTORY)
    history = DEFAULT_HISTORY[kind] if history is None else history
    for option, value, limit in (("history", history, MAX_HISTORY), ("stride", stride, MAX_STRIDE)):
        if not 1 <= value <= limit:
            raise InputError(f"The {option} is {value}; give a whole number from 1 to {limit}.")
    usual = kind if (history, stride) == (DEFAULT_HISTORY[kind], 1) else f"{kind}-h{history}-s{stride}"
    name = usual if name is None else name
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a corpus: use up to 64 lower-case letters, digits, '-' and '_'.")
    if name in DEFAULT_HISTORY and name != usual:
        raise InputError(f"The name {name!r} is kept for that corpus with its default options. Choose another.")
    return CorpusSpec(kind, history, stride, name)
