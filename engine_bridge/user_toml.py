"""The one reader of the TOML that users write: recipes, `--config` files and `pack.toml`."""

import re
import tomllib
from pathlib import Path
from typing import Any

from .errors import InputError, redact
from .written_numbers import WrittenFloat

MAX_TOML_BYTES = 4_000_000

# A string or a comment, which is kept as it is, or else a no-break space.
_NO_BREAK_SPACE = re.compile(
    r'("""(?:\\.|[^\\])*?(?:"{3,5}|\Z)|' + r"'''.*?(?:'{3,5}|\Z)|" + r""""(?:\\.|[^"\\\n])*+"?|'[^'\n]*+'?|#[^\n]*)"""
    r"|[\u00a0\u202f]",
    re.DOTALL,
)
_SYNTAX_HINTS = (
    (r"^```", "Remove the lines of backticks that came with the example."),
    (r"[“”„‘’‚«»]", 'Use straight quotes ("), not curly ones.'),
    (r'"[^"]*\\', "Write paths with / instead of \\."),
    (r"=\s*\d+(,\d+)+\s*(#|$)", "Write numbers without commas, as in 10_000 or 0.8."),
    (r"=[\s\d,\[]*\d(\.\d{3}\.|['\s])\d{3}\b", "Separate thousands with _ or not at all, as in 10_000."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"^\s*[\w-]+\s*:", "This file is TOML: write `key = value`."),
    (r"=\s*0\d", "Write numbers without leading zeros."),
    (r"=\s*[^\s\"'\[{]*[A-Za-z%]", 'Put text in quotes, as in "wall_push" or "10k".'),
)


def read_toml(path: Path, what: str, limit: int = MAX_TOML_BYTES) -> dict[str, Any]:
    """`what` names the file in a message, as in "a recipe". Floats keep their text, for `whole_number` to judge."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} as {what}: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is over {limit:,} bytes, too large for {what}.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object[: error.start].count(b"\n") + 1) from None
    if "\0" in text:
        raise _not_utf8(path, text.partition("\0")[0].count("\n") + 1)
    text = re.sub(r"\r++\n?", "\n", text)
    text = _NO_BREAK_SPACE.sub(lambda found: found[1] or " ", text).rstrip("\x1a")
    try:
        return tomllib.loads(text, parse_float=WrittenFloat)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_faulty_line(text, str(error))}") from None


def _not_utf8(path: Path, line: int) -> InputError:
    return InputError(
        f"{path} is not UTF-8 text (line {line}), as TOML must be. Open it in your editor and save it with the "
        "encoding UTF-8."
    )


def _faulty_line(text: str, message: str) -> str:
    lines = text.split("\n")
    place = re.search(r"at line (\d+)", message)
    line = redact(lines[int(place[1]) - 1 if place else -1].strip()[:2_000])[:200]
    hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, line)), "")
    if "overwrite" in message or "twice" in message:
        hint = "Give each key and [table] once. One that repeats, such as [[mix]] or [[credits]], has double brackets."
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line.expandtabs(1))
    return "".join(f"\n  {part}" for part in (shown, hint) if part)
