"""Names the trained models that can stand in for parts of the game, and identifies them by their weights."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .added_rows import RuleTables, added_rows, without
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


def rules_to_play(asked: RuleTables, models: str | Path | None, parts: Iterable[str]) -> RuleTables:
    """The rules that were asked for or, if those do no more than add rows, the learned ones with these rows first."""
    if without(asked, added_rows(asked)):
        return asked
    learned = learned_rules(models, parts)
    own = {table: {**rows, **learned.get(table, {}), **rows} for table, rows in asked.items()}
    return {**learned, **own}


def learned_rules(models: str | Path | None, parts: Iterable[str]) -> Mapping[str, Any]:
    """The changes to the rules that the first of these parts learned."""
    for part in filter(set(parts).__contains__, PARTS):
        path = Path(models or "", PARTS[part][0], WEIGHTS)
        content = path.read_bytes()  # The card is read here without safetensors, which a recipe does not need.
        try:
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            return dict(json.loads(header["__metadata__"]["isoloom-model"])["details"].get("rules", {}))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged, or not an isoloom model. Train with --restart.") from None
    return {}


def _digest(models: Path, part: str) -> str:
    """Of the tensors alone: the header before them also says how long training took."""
    digest = hashlib.sha256()
    for name in PARTS[part]:
        content = (models / name / WEIGHTS).read_bytes()
        digest.update(memoryview(content)[8 + int.from_bytes(content[:8], "little") :])
    return digest.hexdigest()[:16]
