"""Errors that are shown to the user as a message with no traceback, and the wording that such messages share."""

import difflib
import os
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


def require_known_format(what: str, version: object, newest: int, advice: str = "") -> None:
    """Refuse a format version above `newest`, or one that is no version at all. `what` begins the sentence."""
    if type(version) is not int or version < 1:
        raise InputError(f"{what} has the format version {version!r:.40}, which no isoloom writes.")
    if version > newest:
        raise InputError(
            f"{what} has format version {version}, which is newer than this isoloom reads (up to {newest}). "
            f"Upgrade isoloom. {advice}".rstrip()
        )


# A secret key may hold slashes, so everything up to the last "@" goes.
_USER_INFO = re.compile(r"(?<=://)[^\s:/@]*:[^\s?]*@")
_SECRET_OPTION = re.compile(r"(?i)([?&][\w-]*(?:key|secret|token|password|signature|credential|sig)[\w-]*=)[^&\s'\"]*")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 8


def redact(text: str) -> str:
    """The text without the credentials that a URI or the environment may have put in it."""
    text = _SECRET_OPTION.sub(r"\1***", _USER_INFO.sub("", text))
    for name in _SECRET_VARIABLES:
        secret = os.environ.get(name, "")
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
