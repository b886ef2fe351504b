"""Which game a dataset shows, as plain values that another dataset's or a model's can be compared with."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..storage.manifest import Manifest

_MOST_NAMED = 3


def rules_of(manifest: Manifest) -> dict[str, Any]:
    return {"rules": dict(manifest.engine_options.rules), "rules_version": manifest.spec.rules_version}


def art_of(manifest: Manifest) -> dict[str, Any]:
    return {"art": manifest.art_digest[:16], "picture_version": manifest.spec.picture_version}


def game_of(manifest: Manifest) -> dict[str, Any]:
    """What a model's card keeps, under `game` in its details."""
    return rules_of(manifest) | art_of(manifest)


def maps_of(manifest: Manifest) -> dict[str, Any]:
    """What decides the maps of each split. Another seed or a larger pool only draws more of the same kind."""
    options = manifest.engine_options
    parts = options.imported.parts if options.imported else {}
    own = {name: value for name, value in parts.items() if "credit" not in name}
    return {"holdout_environment": options.holdout_environment, "fixed_map_split": options.fixed_map_split, **own}


def world_of(manifest: Manifest) -> dict[str, Any]:
    """What datasets must share to be trained on as one."""
    played_by = {"engine": manifest.spec.name, "learned": manifest.engine_options.learned}
    return played_by | game_of(manifest) | maps_of(manifest)


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    """Such as `rules.kinds.mage.hp: 77 against unset`, or nothing if they agree."""
    left, right = dict(_flattened(one)), dict(_flattened(other))
    found = [
        f"{name}: {left.get(name, 'unset')} against {right.get(name, 'unset')}"
        for name in left | right
        if left.get(name) != right.get(name)
    ]
    more = [f"and {len(found) - _MOST_NAMED} more"] if len(found) > _MOST_NAMED else []
    return "; ".join(found[:_MOST_NAMED] + more)


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value
