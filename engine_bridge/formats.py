"""The one answer to a stored thing that a later isoloom wrote."""

from .errors import InputError


def require_known_format(what: str, version: object, newest: int, advice: str = "") -> None:
    """Refuse a format version above `newest`, or one that is no version at all. `what` begins the sentence."""
    if type(version) is not int or version < 1:
        raise InputError(f"{what} has the format version {version!r:.40}, which no isoloom writes.")
    if version > newest:
        raise InputError(
            f"{what} has format version {version}, which is newer than this isoloom reads (up to {newest}). "
            f"Upgrade isoloom. {advice}".rstrip()
        )
