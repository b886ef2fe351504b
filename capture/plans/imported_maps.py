"""Checks, before anything is recorded, that a recipe's own maps can give what it asks for."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Engine
from ...engine_bridge.records import SPLITS
from ...engine_bridge.registry import load_engine
from ...engine_bridge.tiled.settings import ImportsMaps, MapFacts
from ...scenarios.definition import plain_name
from ...scenarios.episodes import SHARED
from ...scenarios.failures import HIDDEN_SUBJECT, NoMomentError
from ...scenarios.finding import scenario_names
from ...scenarios.playing import play_episode
from .entry_plan import EntryPlan
from .plan import Plan

_NAMED = 4


def check_maps(plan: Plan) -> None:
    """Built-in scenarios are tried once in each stratum, since a map may lack the cliff or gap that one looks for."""
    recipe, options = plan.recipe, plan.engine_options
    if recipe.holdout_environment:
        raise InputError('holdout_environment is for generated maps. Hold out one of your own with split = "test".')
    known = {*map(plain_name, (*scenario_names(), *(entry.scenario for entry in plan.entries)))}
    if unknown := sorted({*options.generated_maps} - known):
        raise InputError(f"In generated_maps: {unknown_name('scenario', unknown[0], known)}")
    engine = _engine(plan)
    tried = [
        entry
        for entry in plan.entries
        if plan.sources[entry.name].module and plain_name(entry.scenario) not in options.generated_maps
    ]
    if faults := [(entry, fault) for entry in tried if (fault := _fault(engine, plan, entry))]:
        names = sorted({*options.generated_maps, *(entry.scenario for entry, _ in faults)})
        lines = "".join(f"\n  {entry.name}{fault}" for entry, fault in faults)
        advice = "To keep hidden subjects, give an entry min_visible = 0.\n" * (HIDDEN_SUBJECT in lines)
        raise InputError(
            f"The recipe's maps cannot show all that it asks for, so nothing was recorded:{lines}\n{advice}"
            "Give those entries segments = 0, narrow their `strata`, or play them on generated maps with this line "
            f"at the top of the recipe:\n  generated_maps = {json.dumps(names)}"
        )


def map_warnings(plan: Plan) -> Iterator[str]:
    homes = _homes(_engine(plan), SPLITS)
    maps = sorted({level for _, levels in homes.values() for level in levels})
    if uncredited := list(dict.fromkeys(level.name for level in maps if not level.has_credit)):
        more = f" and {len(uncredited) - _NAMED:,} more" * (len(uncredited) > _NAMED)
        yield (
            f"The dataset will carry no credit for {', '.join(uncredited[:_NAMED])}{more}. For maps or tiles that are "
            "others' work, give `authors` and `licence` in a [[maps]] table. They cannot be added once it is recorded."
        )
    for level in maps:
        if level.cut_off:
            yield f"{level.name}: {level.cut_off:,} cells cannot be reached from its start, so nothing is played there."
    if moved := [split for split in _dealt_splits(plan) if homes[split][0] != split]:
        yield (
            f"No map is in {' or '.join(moved)}, so episodes on the recipe's maps go to {homes[moved[0]][0]} instead. "
            f'To evaluate models, give a map split = "{moved[-1]}", or set fixed_map_split = "{SHARED}".'
        )


def _engine(plan: Plan) -> Engine:
    return load_engine(plan.recipe.engine, replace(plan.engine_options, learned={}, models=None))


def _homes(engine: Engine, splits: Iterable[str]) -> dict[str, tuple[str, tuple[MapFacts, ...]]]:
    assert isinstance(engine, ImportsMaps)  # The recipe's maps were read by it.
    return {split: engine.imported_maps(split) for split in splits}


def _dealt_splits(plan: Plan) -> list[str]:
    return [split for split, weight in zip(SPLITS, plan.recipe.splits.weights, strict=True) if weight]


def _fault(engine: Engine, plan: Plan, entry: EntryPlan) -> str:
    """The strata in which no attempt shows a moment, and the commonest cause."""
    empty, homes = {*entry.empty_strata()}, _homes(engine, _dealt_splits(plan)[::-1])
    wanted = {label: stratum for label, stratum in entry.strata.items() if label not in empty}
    with_own_maps = {levels: split for split, (_, levels) in homes.items()}
    for split in with_own_maps.values():
        causes: Counter[str] = Counter()
        failed = []
        for number, (label, stratum) in enumerate(wanted.items()):
            request = replace(plan.request(entry, 0), seed=number, stratum=stratum, split=split, forks=0)
            try:
                play_episode(engine, plan.scenario(entry), request)
            except NoMomentError as error:
                causes.update(error.rejections)
                failed.append(label)
        if failed:
            where = f" in {homes[split][0]}" * (len(with_own_maps) > 1)
            which = "; ".join(failed[:_NAMED]) + "; ..." * (len(failed) > _NAMED)
            some = f" ({len(failed)} of {len(wanted)} strata: {which})" * (len(failed) < len(wanted))
            return f"{where}: {causes.most_common(1)[0][0]}{some}"
    return ""
