"""Keeps credentials out of messages."""

import os
import re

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
