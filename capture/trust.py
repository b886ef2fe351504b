"""Decides whether the code that a dataset keeps may run: a dataset from someone else is only data."""

import contextlib
import hashlib
import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from ..engine_bridge.errors import InputError
from ..engine_bridge.gym.names import code_named
from ..engine_bridge.protocol import EngineOptions
from ..scenarios.finding import is_built_in
from ..scenarios.sources import SourceBundle


def engine_code(name: str, options: EngineOptions) -> list[SourceBundle]:
    """What an engine's name and options would run, as a bundle with no files that only says so."""
    return [SourceBundle(words)] if (words := code_named(name, options)) else []


def require_trust(where: str, sources: Iterable[SourceBundle]) -> None:
    """Refuse code from the dataset at `where`, unless it is built in or this user has recorded with it."""
    unknown = [source for source in sources if not is_built_in(source) and not os.path.exists(_receipt(source))]
    if not unknown:
        return
    names = {repr(path) for source in unknown if not source.module for path in source.files}
    names |= {f"the installed module {source.module!r}" for source in unknown if source.module}
    names |= {source.main for source in unknown if not (source.module or source.files)}
    raise InputError(
        f"This would run Python code that came with {where}, and that you have not recorded with before: "
        f"{', '.join(sorted(names))}. It could do anything that you can, so it was not run.\n"
        f"Read it first: {shlex.join(['isoloom', 'info', where, '--code'])}\n"
        "If you trust it, add --trust-code to this command."
    )


def remember_trust(sources: Iterable[SourceBundle]) -> None:
    for source in sources:
        if not is_built_in(source):
            with contextlib.suppress(OSError):  # With a read-only home, the user is asked again.
                _receipt(source).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                _receipt(source).touch()


def _receipt(source: SourceBundle) -> Path:
    """Not by the source's own digest, which is short enough to forge; and not in the cache, which may be shared."""
    content = json.dumps([source.module, source.main, sorted(source.files.items())])
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "isoloom", "trusted", hashlib.sha256(content.encode()).hexdigest())
