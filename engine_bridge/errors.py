"""Errors that are shown to the user as a message, with no traceback."""

import difflib
from collections.abc import Iterable


class IsoloomError(Exception):
    """A job could not finish. The message names the cause and the fix."""

    exit_status = 1


class InputError(IsoloomError):
    """The user gave bad input or used something the wrong way."""

    exit_status = 2


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = sorted(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices) or 'nothing'}.")
