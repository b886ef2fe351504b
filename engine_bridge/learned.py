"""Names the trained models that can stand in for parts of the game, and identifies them by their weights."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from .errors import InputError, unknown_name

WEIGHTS = "model.safetensors"
PARTS = {"simulator": ("simulator",), "policies": ("policies/monster", "policies/companion")}
"""Each part's folders under MODELS."""


def parts_in(models: str | Path) -> list[str]:
    return [part for part, names in PARTS.items() if all(Path(models, name, WEIGHTS).is_file() for name in names)]


def identify(models: str | Path | None, wanted: Mapping[str, str]) -> dict[str, str]:
    """The digest of each wanted part, or of every part there if none is named. One that is given must still hold."""
    if models is None:
        if wanted:
            raise InputError('`learned` needs the folder of the trained models, as in models = "models".')
        return {}
    present = parts_in(models)
    for part in wanted or present or ["simulator"]:
        if part not in PARTS:
            raise unknown_name("learned part", part, PARTS)
        if part not in present:
            raise InputError(f"{models} holds no {part}. Train with: isoloom train {part} DATA --out {models}")
    digests = {part: _digest(Path(models), part) for part in sorted(wanted or present)}
    for part, digest in wanted.items():
        if digest not in ("", digests[part]):
            raise InputError(
                f"The weights of the {part} in {models} are now {digests[part]}, and this world was made with "
                f"{digest}. Put those back, or record into a new folder."
            )
    return digests


def _digest(models: Path, part: str) -> str:
    """Of the tensors alone: the header before them also says how long training took."""
    digest = hashlib.sha256()
    for name in PARTS[part]:
        content = (models / name / WEIGHTS).read_bytes()
        digest.update(memoryview(content)[8 + int.from_bytes(content[:8], "little") :])
    return digest.hexdigest()[:16]
