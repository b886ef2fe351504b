"""Which game a dataset shows, as plain values that another dataset's or a model's can be compared with."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...engine_bridge.added_rows import ADDED_SHEET, added_rows, begins_with, common_rules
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
    own = {name: value for name, value in parts.items() if "credit" not in name and not name.startswith(ADDED_SHEET)}
    return {"holdout_environment": options.holdout_environment, "fixed_map_split": options.fixed_map_split, **own}


def world_of(manifest: Manifest, beside: Manifest) -> dict[str, Any]:
    """What two datasets must share to be trained on as one. That leaves out the rows that only one of them adds."""
    played_by = {"engine": manifest.spec.name, "learned": manifest.engine_options.learned}
    shared = {
        "rules": common_rules(manifest.engine_options.rules, beside.engine_options.rules)[0],
        "added art": {
            one.key: one.blocks for one in manifest.added_art for its in beside.added_art if one.key == its.key
        },
    }
    return played_by | game_of(manifest) | maps_of(manifest) | shared


def widest(manifests: Sequence[Manifest]) -> int:
    """The place of the first of those that add the most rows."""
    return max(range(len(manifests)), key=lambda place: len(added_rows(manifests[place].engine_options.rules)))


def other_codes(manifest: Manifest, wider: Manifest) -> str:
    """The first enumeration in which a code of this dataset means something else in the wider one, if any."""
    own, words = manifest.spec.vocabulary, wider.spec.vocabulary
    adds_rows = bool(added_rows(wider.engine_options.rules))
    for enum in {**own, **words}:
        mine, its = own.get(enum, ()), words.get(enum, ())
        if not (begins_with(its, mine) if adds_rows else its == mine):
            return enum
    return ""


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
