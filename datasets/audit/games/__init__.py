"""What the audit knows of a game: for any engine what it declares, and more for the built-in ones."""

from ...storage.manifest import Manifest
from .declared import DeclaredGame
from .iso import IsoGame
from .vizdoom import VizdoomGame

_KNOWN: dict[str, type[DeclaredGame]] = {"iso": IsoGame, "vizdoom": VizdoomGame}


def game_of(manifest: Manifest) -> DeclaredGame:
    return _KNOWN.get(manifest.spec.name, DeclaredGame)(manifest)
