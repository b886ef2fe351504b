"""Turns a recipe into a plan, checking it against its scenarios and its engine."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from ...datasets.audit.situation_counts import checked_queries
from ...datasets.corpora.simulator import declared_tokens
from ...datasets.situations.query import NOT_SEARCHED, Query
from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Engine, EngineSpec, recipe_defaults
from ...engine_bridge.registry import load_engine
from ...engine_bridge.written_numbers import real_number
from ...scenarios.definition import MAX_STRATA, Scenario, plain_name
from ...scenarios.episodes import NO_STRATA, SHARED, parse_stratum_label, stratum_label
from ..pool.versions import source_digest
from ..recipe import Entry, Extra, LoadedRecipe, Recipe, match_name, validate_recipe
from .entry_plan import Axis, EntryPlan
from .imported_maps import map_warnings
from .plan import Plan

MAX_SHARDS = 1_000_000
MAX_WEIGHT = 1_000_000
MAX_WEIGHT_CYCLE = 1_000_000
"""The episodes after which weighted strata are in exact proportion."""
_WEIGHT_STEPS = 1_000
_STRATA_NAMED = 12


def make_plan(loaded: LoadedRecipe) -> Plan:
    """Raises `InputError` for anything that would stop the capture later, short of playing a scenario."""
    recipe = loaded.recipe
    engine = load_engine(recipe.engine, replace(recipe.engine_options, imported=loaded.imported))
    unset = {key: value for key, value in recipe_defaults(engine).items() if key not in recipe.model_fields_set}
    if unset:
        recipe = validate_recipe(recipe.model_dump(mode="json", exclude_unset=True) | unset, "the engine's defaults")
    if recipe.holdout_environment and not recipe.splits.test:
        raise InputError("holdout_environment keeps an environment for the test split, so [splits] needs test above 0.")
    checked_queries(recipe.audit, engine.spec)
    entries = []
    for entry, (name, scenario) in zip(recipe.mix, loaded.scenarios.items(), strict=True):
        try:
            entries.append(plan_entry(name, entry, scenario, recipe, engine.spec))
            _check_recordable(entries[-1], scenario, recipe.engine, engine.spec)
            _check_lengths(entries[-1], engine)
        except InputError as error:
            raise InputError(f"In the recipe's entry {name}: {error}") from None
    if (shards := sum(entry.fewest_shards for entry in entries)) > MAX_SHARDS:
        raise InputError(f"The recipe needs over {shards:,} shards; the limit is {MAX_SHARDS:,}. Lower its quotas.")
    sources = {name: scenario.source for name, scenario in loaded.scenarios.items()}
    return Plan(recipe, tuple(entries), sources, loaded.imported)


def check_splits(plan: Plan) -> None:
    """For a new dataset: an engine with too few maps to hold any out would test on what is trained on."""
    recipe = plan.recipe
    if sum(map(bool, recipe.splits.weights)) < 2 or recipe.fixed_map_split == SHARED:
        return
    if getattr(load_engine(recipe.engine, plan.engine_options), "splits_share_maps", False):
        raise InputError(
            "The recipe has too few levels to hold any out, so val and test would be played on those of train. Give "
            f'more levels, or set splits = {{ train = 1 }}. To share them anyway, set fixed_map_split = "{SHARED}".'
        )


def plan_warnings(plan: Plan) -> Iterator[str]:
    if plan.recipe.maps:
        yield from map_warnings(plan)
    for asked, entry in zip(plan.recipe.mix, plan.entries, strict=True):
        if entry.segments != asked.segments:
            yield f"{entry.name} keeps groups of views whole, so it records {entry.segments:,} segments."
        if entry.segments and (empty := entry.empty_strata()):
            more = f"; and {len(empty) - _STRATA_NAMED:,} more, which the audit lists" * (len(empty) > _STRATA_NAMED)
            yield (
                f"{entry.name}: {entry.segments:,} segments leave {len(empty):,} of {len(entry.strata):,} strata empty "
                f"({entry.segments_to_fill_strata():,} would fill them): {'; '.join(empty[:_STRATA_NAMED])}{more}."
            )


def plan_entry(name: str, entry: Entry, scenario: Scenario, recipe: Recipe, spec: EngineSpec) -> EntryPlan:
    if entry.search_ticks and not entry.where:
        raise InputError("search_ticks is for an entry with `where`. Add that, or leave it out.")
    own_axes, listed = scenario.strata, set(map(plain_name, entry.strata))
    if entry.where:
        scenario = _as_searched(scenario, Query(entry.where.situation, spec), entry.strata)
    axes = _axes(entry.strata, scenario)
    segment_ticks = scenario.segment_ticks(recipe.segment_ticks, entry.segment_ticks)
    clip_ticks = recipe.clip_ticks if entry.clip_ticks is None else entry.clip_ticks
    plan = EntryPlan(
        name=name,
        scenario=scenario.name,
        source_digest=scenario.digest,
        seed=recipe.seed,
        parameters=_parameters(entry.parameters, scenario),
        axes=axes,
        split_weights=recipe.splits.weights,
        segment_ticks=segment_ticks,
        clip_ticks=clip_ticks if clip_ticks > segment_ticks else 0,
        min_visible=recipe.min_visible if entry.min_visible is None else entry.min_visible,
        forks=entry.forks,
        fixed_map_split=entry.fixed_map_split or recipe.fixed_map_split,
        segments_per_episode=scenario.segments_per_episode(entry.forks),
        segments=_in_whole_groups(entry.segments or 0, scenario),
        extra=(),
        frames=entry.frames or recipe.frames,
        corpora=tuple(sorted(set(recipe.corpora if entry.corpora is None else entry.corpora))),
        where=entry.where,
        query_axes=tuple(axis for axis in scenario.strata if axis not in own_axes),
        unlisted_axes=tuple(name for name, _, _ in axes if entry.where and plain_name(name) not in listed),
        search_ticks=entry.search_ticks,
        isoloom=source_digest(),
    )
    return plan.changed(extra=[each for item in entry.extra for each in _extras(item, plan, scenario)])


def _as_searched(scenario: Scenario, query: Query, strata: Mapping[str, Any]) -> Scenario:
    """It gives one group of views for each find, and gains those of the query's axes that `strata` gives values."""
    for table in (table for table in query.columns if table in NOT_SEARCHED):
        raise InputError(
            f"{query.situation.name} reads `{table}`, which play has none of until the search has chosen what to keep. "
            "Use the engine's own tables, `episodes` and `maps`."
        )
    axes = dict(scenario.strata)
    for given, wanted in strata.items():
        if plain_name(given) in map(plain_name, scenario.strata):
            continue
        axis = match_name(f"axis of {scenario.name} or its query", given, [*scenario.strata, *query.axes])
        values = list(wanted) if isinstance(wanted, Mapping | list | tuple) else [wanted]
        if "=" in axis or any("," in f"{axis}{value}" or isinstance(value, Mapping | list) for value in values):
            raise InputError(f"The axis {axis!r} needs plain values with no comma, and a name with no comma or =.")
        axes[axis] = tuple({plain_name(value): value for value in values}.values())
    if (count := math.prod(map(len, axes.values()))) > MAX_STRATA:
        raise InputError(f"With its query's axes it has {count:,} strata; the limit is {MAX_STRATA:,}.")
    return replace(scenario, strata=axes, views=scenario.group_size, windows=1, forks=0)


def _check_lengths(entry: EntryPlan, engine: Engine) -> None:
    if entry.clip_ticks and not engine.spec.abilities.draw_from_state:
        raise InputError(
            f"The engine {engine.spec.name} has frames only inside segments, so clip_ticks would add none. "
            f"Set segment_ticks = {entry.clip_ticks} instead."
        )
    is_odd = entry.segment_ticks % 2 and "renderer" in entry.corpora
    if is_odd and (tokens := declared_tokens(engine)) and tokens.prefix:
        raise InputError(
            f"segment_ticks is {entry.segment_ticks}, and must be even for the renderer's corpus, which pairs frames. "
            'Add corpora = ["simulator"], or set clip_ticks instead.'
        )


def _check_recordable(entry: EntryPlan, scenario: Scenario, engine: str, spec: EngineSpec) -> None:
    scenario.require_engine(engine)
    if scenario.windows * entry.segment_ticks > scenario.tick_limit:
        raise InputError(
            f"{scenario.windows} segments of {entry.segment_ticks:,} ticks in a row exceed its scenario's limit of "
            f"{scenario.tick_limit:,} ticks an episode. Lower segment_ticks."
        )
    if entry.frames == "on-demand" and not spec.abilities.draw_from_state:
        raise InputError(f'The engine {engine} cannot draw from recorded state. Set frames to "stored" or "none".')
    if (entry.forks or scenario.forks) and not spec.abilities.restore:
        raise InputError(f"The engine {engine} cannot go back to a recorded tick, so it cannot fork an episode.")


def _in_whole_groups(segments: int, scenario: Scenario) -> int:
    return segments + -segments % scenario.group_size


def _parameters(given: Mapping[str, Any], scenario: Scenario) -> Any:
    """All of them, as the manifest will hold them."""
    return json.loads(json.dumps(scenario.resolve_parameters(given)))


def _axes(strata: Mapping[str, Any], scenario: Scenario) -> tuple[Axis, ...]:
    """An axis is given one value, a list of values, or a table of weights. Values that are left out get none."""
    weights = {axis: dict.fromkeys(values, 1) for axis, values in scenario.strata.items()}
    for axis, wanted in _respelt(strata, scenario.axis).items():
        if isinstance(wanted, Mapping):
            weights[axis] = _whole_weights(axis, _respelt(wanted, partial(scenario.value, axis)))
        else:
            weights[axis] = dict.fromkeys(scenario.axes({axis: wanted})[axis], 1)
    if (length := math.prod(sum(each.values()) for each in weights.values())) > MAX_WEIGHT_CYCLE:
        raise InputError(
            f"Its weights come into proportion only after {length:,} episodes; the limit is {MAX_WEIGHT_CYCLE:,}. "
            "Use rounder ones."
        )
    kept = {axis: [value for value in values if weights[axis].get(value)] for axis, values in scenario.strata.items()}
    return tuple(
        Axis(axis, tuple(map(str, values)), tuple(weights[axis][value] for value in values))
        for axis, values in kept.items()
    )


def _respelt(table: Mapping[str, Any], declared: Callable[[str], Any]) -> dict[Any, Any]:
    """The table under its keys' declared spellings."""
    respelt = {}
    for key, value in table.items():
        if declared(key) in respelt:
            raise InputError(f"strata gives {declared(key)} twice, in two spellings.")
        respelt[declared(key)] = value
    return respelt


def _whole_weights(axis: str, given: Mapping[Any, Any]) -> dict[Any, int]:
    """The smallest whole numbers in the same proportion."""
    fractions = {value: _weight(f"{axis} = {value}", weight) for value, weight in given.items()}
    if not any(fractions.values()):
        raise InputError(f"No value of {axis} has a weight above 0.")
    multiple = math.lcm(*(weight.denominator for weight in fractions.values()))
    divisor = math.gcd(*(int(weight * multiple) for weight in fractions.values()))
    return {value: int(weight * multiple) // divisor for value, weight in fractions.items()}


def _weight(what: str, given: object) -> Fraction:
    try:
        weight = real_number(given)
    except ValueError:
        weight = math.nan
    if weight != 0 and not 1 / _WEIGHT_STEPS <= weight <= MAX_WEIGHT:
        raise InputError(f"The weight of {what} is {given!r}; give 0, or {1 / _WEIGHT_STEPS} to {MAX_WEIGHT:,}.")
    return Fraction(weight).limit_denominator(_WEIGHT_STEPS)


def _extras(item: Extra, plan: EntryPlan, scenario: Scenario) -> list[Extra]:
    segments = _in_whole_groups(item.segments, scenario)
    if item.stratum and segments:
        counts = {_label(item.stratum, plan.axes, scenario): segments}
    elif plan.unlisted_axes:
        counts = {"": segments}
    else:
        counts = plan.changed(segments=segments).planned_segments()
    return [item.of(count).model_copy(update={"stratum": label}) for label, count in counts.items() if count]


def _label(written: str, axes: tuple[Axis, ...], scenario: Scenario) -> str:
    given = {scenario.axis(axis): value for axis, value in parse_stratum_label(written).items()}
    cell = {axis.name: str(scenario.value(axis.name, given[axis.name])) for axis in axes if axis.name in given}
    if not all(cell.get(axis.name) in axis.values for axis in axes) or (not axes and written != NO_STRATA):
        example = stratum_label({axis.name: axis.values[0] for axis in axes})
        raise InputError(f"extra names {written!r}, which is none of its strata. One of them is {example!r}.")
    return stratum_label(cell)
