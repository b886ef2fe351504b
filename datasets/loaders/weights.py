"""A loader's `weights`: how often an epoch each sample appears, by scenario, entry, situation or stratum."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.seeds import stable_id
from ..reading.selection import Selection
from ..situations.query import Situation, read_situation
from .order import RUN, Groups
from .source import Source

Rule: TypeAlias = str | Mapping[Any, float]
Weights: TypeAlias = Rule | Sequence[Rule] | None
MAX_WEIGHT = 1000
BALANCED = ("scenarios", "strata")

_Checked: TypeAlias = str | dict[str | Situation, float]


class _Kind(NamedTuple):
    """All that the rules tell samples apart by."""

    scenario: str
    entries: frozenset[str]
    """Those of the rules' names that mean its entry."""
    stratum: str
    situations: frozenset[Situation]


def resolve_weights(weights: Weights, source: Source[Any]) -> tuple[dict[str, float], Groups | None]:
    """Weights for whole scenarios, if that is all they are; or else the groups of samples that weigh alike."""
    rules = [_checked(rule) for rule in (weights if isinstance(weights, list | tuple) else [weights])]
    keys = list(dict.fromkeys(key for rule in rules if isinstance(rule, dict) for key in rule))
    if len(rules) == 1 and isinstance(rules[0], dict) and set(keys) <= set(source.scenarios):
        return {str(key): weight for key, weight in rules[0].items()}, None
    kinds, runs = _sorted_samples(source, keys, "strata" in rules)
    sizes, factors = np.bincount(runs["group"], runs["samples"], len(kinds)), np.ones(len(kinds))
    for rule in rules:
        if isinstance(rule, str):
            factors = _balanced(rule, kinds, sizes, factors)
        else:
            for key, weight in rule.items():
                factors[_matching(key, kinds, source)] *= weight
    return {}, Groups(factors, runs, stable_id(factors.tolist(), runs.tobytes().hex()))


def _checked(rule: object) -> _Checked:
    if isinstance(rule, str) and rule in BALANCED:
        return rule
    if not isinstance(rule, Mapping | None):
        raise InputError(
            '`weights` must be "scenarios" or "strata", to balance those, or give a number for each scenario, entry or '
            f'.sql file to weight, as in {{"wall_push": 3}}, not {rule!r}. A list of these applies each in turn.'
        )
    checked: dict[str | Situation, float] = {}
    for key, weight in (rule or {}).items():
        if not isinstance(weight, Real) or not 0 <= float(weight) <= MAX_WEIGHT:
            raise InputError(f"The weight of {key!r} is {weight!r}; give a number from 0 to {MAX_WEIGHT}.")
        if not isinstance(key, str | os.PathLike | Situation):
            raise InputError(f"A key of `weights` is a scenario, an entry or a .sql file, not {key!r}.")
        name = key if isinstance(key, str) and key.isprintable() and not {*key} & {*"./ "} else read_situation(key)
        checked[name] = checked.get(name, 1) * float(weight)
    return checked


def _sorted_samples(
    source: Source[Any], keys: Sequence[str | Situation], by_stratum: bool
) -> tuple[list[_Kind], NDArray[np.void]]:
    """The kinds of sample that there are, and the runs of samples of one kind."""
    situations = [key for key in keys if isinstance(key, Situation)]
    # A scenario's name means all its entries, although one of them usually has that name too.
    names = [key for key in keys if isinstance(key, str) and key not in source.scenarios]
    selections = [[Selection(each.manifest, each.shards, where=one) for one in situations] for each in source.datasets]
    kinds: dict[_Kind, int] = {}
    runs = []
    for number, block in ((number, block) for number, block in enumerate(source.blocks) if block.samples):
        shard, kept = source.shard_of(number), source.kept_places(number)
        entries = frozenset(
            name for name in names if shard.summary.entry in shard.source.manifest.with_continuations([name])
        )
        labels, strata = np.zeros((1 + len(situations), block.samples), np.int64), np.array([""])
        if by_stratum:
            episode_ids, places = np.unique(source.episodes_of(number)[kept], return_inverse=True)
            strata, codes = np.unique([shard.episode(each).stratum for each in episode_ids], return_inverse=True)
            labels[0] = codes[places]
        for row, selection in enumerate(selections[block.dataset], 1):
            if segments := list(selection.segments_of(shard)):
                labels[row] = source.within(number, segments)[kept]
        firsts = np.flatnonzero(np.diff(labels, prepend=-1).any(axis=0))
        for first, samples in zip(firsts.tolist(), np.diff(firsts, append=block.samples).tolist(), strict=True):
            shown = frozenset(one for one, flag in zip(situations, labels[1:, first], strict=True) if flag)
            kind = _Kind(block.scenario, entries, str(strata[labels[0, first]]), shown)
            runs.append((number, first, samples, kinds.setdefault(kind, len(kinds))))
    return list(kinds), np.array(runs, RUN)


def _matching(key: str | Situation, kinds: Sequence[_Kind], source: Source[Any]) -> list[bool]:
    found = [key == kind.scenario or key in kind.entries or key in kind.situations for kind in kinds]
    if any(found):
        return found
    if isinstance(key, Situation):
        raise InputError(f"{key.name} selects none of these samples, so it cannot be weighted. Try `isoloom find`.")
    entries = {source.shard_of(block).summary.entry for block in range(len(source.blocks))}
    raise unknown_name("scenario to weight", key, entries.union(source.scenarios))


def _balanced(
    what: str, kinds: Sequence[_Kind], sizes: NDArray[Any], factors: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Shares the epoch equally among the scenarios, or each scenario's part among its strata. A weight of 0 stays."""
    labels = [(kind.scenario, kind.stratum) if what == "strata" else ("", kind.scenario) for kind in kinds]
    pairs, part = np.unique(labels, axis=0, return_inverse=True)
    whole = np.unique(pairs[:, 0], return_inverse=True)[1]
    drawn = np.bincount(part, sizes * factors)
    even = np.bincount(whole, drawn) / np.maximum(np.bincount(whole, drawn > 0), 1)
    balanced: NDArray[np.float64] = factors * (even[whole] / np.where(drawn > 0, drawn, 1))[part]
    return balanced
