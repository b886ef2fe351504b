"""What the audit knows of a game: for any engine what it declares, and more for the built-in one."""

from ...storage.manifest import Manifest
from .declared import DeclaredGame
from .iso import IsoGame


def game_of(manifest: Manifest) -> DeclaredGame:
    return IsoGame(manifest) if manifest.spec.name == "iso" else DeclaredGame(manifest)
