"""Errors that are shown to the user as a message, with no traceback."""

import difflib
import re
import traceback
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""With the marks that break a line or turn it round."""


class IsoloomError(Exception):
    """A job could not finish. The message names the cause and the fix."""

    exit_status = 1


class InputError(IsoloomError):
    """The user gave bad input or used something the wrong way."""

    exit_status = 2


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence, after a space, that names the likeliest correction; or nothing."""
    given, choices = str(name).lower(), {choice.lower(): choice for choice in sorted(known)}
    close = difflib.get_close_matches(given, choices, n=1) or [
        choice
        for choice in choices
        if min(len(choice), len(given)) >= 3 and (choice.startswith(given) or given.startswith(choice))
    ]
    return f" Did you mean {choices[close[0]]!r}?" if close else ""


def one_line(text: str) -> str:
    """A user's text with its newlines and control codes spelt out, so that it cannot steer a terminal."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = sorted(known)
    hint = did_you_mean(name, choices)
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {one_line(', '.join(choices)) or 'nothing'}.")


def describe_exception(error: BaseException) -> str:
    """In one line, what another's code raised and where."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
