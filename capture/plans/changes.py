"""Decides whether a plan may go on in a dataset that another plan began."""

import difflib
import itertools
import json
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...datasets.reading.dataset import Dataset
from ...engine_bridge.added_rows import ADDED_SHEET, TABLES, added_rows, common_rules, only_in, redeclared, without
from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import EngineSpec
from ...scenarios.definition import plain_name
from ...scenarios.finding import is_built_in
from ...scenarios.sources import SourceBundle
from ..recipe import FRAME_MODES
from .entry_plan import KEPT_AS_BEGUN, EntryPlan
from .plan import Plan
from .planning import plan_entry

_DIFF_LINES = 12
_DATASET_KEYS = {"engine", "seed", "rules", "holdout_environment", "map_pool", "learned"}


def replaced_entries(names: Collection[str], *plans: Plan) -> set[str]:
    """The recipe's entries that `--replace` means: each name is an entry's, or else a scenario's."""
    entries = [entry for plan in plans for entry in plan.entries]
    found: set[str] = set()
    for name in names:
        for entry in (entry for entry in entries if entry.continues and plain_name(entry.name) == plain_name(name)):
            raise InputError(
                f"{entry.name} continues {entry.continues}, and cannot be replaced alone. To record both anew, and "
                f"drop the rows of both, give {shlex.join(['--replace', entry.asked_name])}."
            )
        matches = (
            {entry.asked_name for entry in entries if entry.name == name}
            or {entry.asked_name for entry in entries if plain_name(entry.name) == plain_name(name)}
            or {entry.asked_name for entry in entries if plain_name(entry.scenario) == plain_name(name)}
        )
        if not matches:
            raise unknown_name("entry to replace", name, {entry.name for entry in entries})
        found |= matches
    return found


def check_changes(where: str, old: Plan, plan: Plan, specs: tuple[EngineSpec, EngineSpec], replaced: set[str]) -> None:
    """Refuse all but growth, more frames, and changes to the `replaced` entries. `specs` are the old and the new."""
    shared = [*_engine_changes(*specs), *_dataset_changes(old, plan)]
    refused = {name: changes for name, changes in entry_changes(old, plan, specs[1]).items() if name not in replaced}
    if shared or refused:
        raise InputError(_refusal(where, shared, refused))


def require_unused(dataset: Dataset, old: Plan, new: Plan, shards: Iterable[str]) -> None:
    """An added row may be declared anew only if none of these shards has it. Finding that out reads them."""
    if not (changed := redeclared(old.recipe.rules, new.recipe.rules)):
        return
    wanted = {(TABLES[table], name) for table, name in changed}
    columns = [(table, one) for table in dataset.spec.tables for one in table.fields if one.enum in TABLES.values()]
    for shard in map(dataset.shard, shards):
        for table, column in columns:
            held = shard.table(table.name, [column.name])[column.name].unique().to_pylist()
            for name in (name for name in held if (column.enum, name) in wanted):
                change = next(_differences(*common_rules(old.recipe.rules, new.recipe.rules), "rules."))
                raise InputError(
                    f"{change}, and the entry {shard.summary.entry} of {dataset.store.uri} has the {column.enum} "
                    f"{name} as it was, so nothing was changed. Give the new row another name. Or, if the entry's "
                    f"scenario has changed too, add {shlex.join(['--replace', shard.summary.entry])}."
                )


def entry_changes(old: Plan, new: Plan, spec: EngineSpec) -> dict[str, list[str]]:
    """What the user has changed about each entry, beyond its growth."""
    asked = old.asked()
    return {one.name: changes for one in asked.entries if (changes := list(_entry_changes(one, asked, new, spec)))}


def _refusal(where: str, shared: list[str], by_entry: Mapping[str, list[str]]) -> str:
    differences = [*shared, *(f"{name}: {change}" for name, changes in by_entry.items() for change in changes)]
    ways_out = ["record into a new folder with --out"]
    if any(change.startswith("map ") for change in shared):
        ways_out.append(
            f"grow it on the maps that it holds: in the recipe, put extends = {_written(where)} in place of `maps` "
            "and of any other `extends`. A map also changes when a newer isoloom reads its file better"
        )
    if any(change.startswith("rules.") for change in shared):
        ways_out.append("add a kind or skill under a new name, `like` another and with no `spawns`")
    if any(change.startswith("the engine's") for change in shared):
        ways_out.append("go on with the version of isoloom that began it, which `isoloom info` shows")
    else:
        ways_out.append(f"go on with the dataset's own recipe: {shlex.join(['isoloom', 'run', where, '--out', where])}")
    if not shared:
        options = shlex.join(word for name in by_entry for word in ("--replace", name))
        ways_out.insert(0, f"add {options} to record that anew; the old rows go once the new ones are all there")
    lines = [f"{where} was recorded differently, so nothing was changed:", *(f"  {line}" for line in differences)]
    return "\n".join([*lines, "You can:", *(f"  - {way}" for way in ways_out)])


def _engine_changes(old: EngineSpec, new: EngineSpec) -> Iterator[str]:
    if old.name != new.name:
        return
    if old.rules_version != new.rules_version:
        yield f"the engine's rules version was {old.rules_version}, and is now {new.rules_version}"
    if old.picture_version != new.picture_version:
        yield f"the engine's picture version was {old.picture_version}, and is now {new.picture_version}"


def _dataset_changes(old: Plan, new: Plan) -> Iterator[str]:
    keys = _DATASET_KEYS | ({"resolution"} if any(entry.frames == "stored" for entry in old.entries) else set())
    values = _dataset_values(old, keys), _dataset_values(new, keys)
    rules = common_rules(old.recipe.rules, new.recipe.rules)
    # Whether an added row may change depends on the shards: see `require_unused`.
    placed = set.intersection(*(set(only_in(each, {})) for each in rules))
    values[0]["rules"], values[1]["rules"] = (without(each, placed) for each in rules)
    yield from _differences(*values)
    before, after = _imported_values(old), _imported_values(new)
    drawn = {name for _, name in added_rows(old.recipe.rules)}
    sheets = {
        key for key in after.keys() - before if key.startswith(ADDED_SHEET) and key.partition("/")[2] not in drawn
    }
    # Art for a new row may come with credits of its own, which are added to the dataset's.
    free = sheets | {key for key in after if sheets and "pack's credits" in key}
    before, after = ({key: side[key] for key in side.keys() - free} for side in (before, after))
    yield from _differences(before, after)


def _imported_values(plan: Plan) -> dict[str, Any]:
    """Maps and art by their content, wherever their files are and however they are saved."""
    options = plan.engine_options
    return dict(options.imported.parts if options.imported else {}) | {
        "fixed_map_split": options.fixed_map_split,
        "generated_maps": options.generated_maps,
    }


def _dataset_values(plan: Plan, keys: set[str]) -> dict[str, Any]:
    splits = [weight / sum(plan.recipe.splits.weights) for weight in plan.recipe.splits.weights]
    return plan.recipe.model_dump(mode="json", include=keys) | {"splits": splits}


def _entry_changes(before: EntryPlan, old: Plan, new: Plan, spec: EngineSpec) -> Iterator[str]:
    after = next((entry for entry in new.entries if entry.name == before.name), None)
    if after is None:
        yield "it is no longer in the recipe"
        return
    was, now = old.sources[before.name], new.sources[after.name]
    if before.source_digest != after.source_digest and is_built_in(was) and was.module == now.module:
        # That edit is ours, so only the two recipes are compared, as today's scenario reads them.
        written = next(entry for entry in old.recipe.mix if entry.name == before.name)
        try:
            before = plan_entry(before.name, written, new.scenario(after), old.recipe, spec)
        except InputError:  # It names something that the scenario no longer has, so it had to change.
            before = after.changed(segments=before.segments, frames=before.frames)
    elif before.source_digest != after.source_digest:
        yield _source_change(was, now)
    yield from _differences(_entry_values(before), _entry_values(after))
    if after.segments < before.segments:
        yield f"segments was {before.segments:,}, and is now {after.segments:,}; a quota can only grow"
    for number, (item, new_item) in enumerate(zip(before.extra, [*after.extra, None], strict=False), start=1):
        if item != new_item:
            yield f"item {number} of extra was {item}, and is now {new_item or 'gone'}; add new items only at its end"
            break
    if FRAME_MODES.index(after.frames) < FRAME_MODES.index(before.frames):
        yield f'frames was "{before.frames}", and is now "{after.frames}"; frames can only be added'
    elif after.frames != before.frames and not spec.abilities.draw_from_state:
        yield f"it has no frames, and the engine {spec.name} cannot draw them from recorded state"


def _entry_values(entry: EntryPlan) -> dict[str, Any]:
    """Its identity in the recipe's words, without what is reported for the whole dataset or as a change of source."""
    apart = ("seed", "split_weights", "source_digest", "segments_per_episode", "axes", *KEPT_AS_BEGUN)
    strata = {
        name: list(values) if max(weights) == 1 else list(zip(values, weights, strict=True))
        for name, values, weights in entry.axes
    }
    return {key: value for key, value in entry.identity.items() if key not in apart} | {"strata": strata}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted({*old, *new}):
        before, after = old.get(key), new.get(key)
        if isinstance(before or after, dict) and all(isinstance(side, dict | None) for side in (before, after)):
            yield from _differences(before or {}, after or {}, f"{prefix}{key}.")
        elif _written(before) != _written(after):
            yield f"{prefix}{key} was {_written(before):.200}, and is now {_written(after):.200}"


def _written(value: object) -> str:
    return "not set" if value is None else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _source_change(old: SourceBundle, new: SourceBundle) -> str:
    siblings = sorted({*old.files, *new.files} - {old.main, new.main})
    lines = (
        f"{path}: {line}"
        for old_path, path in [(old.main, new.main), *zip(siblings, siblings, strict=True)]
        for line in itertools.islice(
            difflib.unified_diff(old.files.get(old_path, "").splitlines(), new.files.get(path, "").splitlines()),
            2,
            None,
        )
        if line[0] in "+-"
    )
    return "\n      ".join(["the scenario's source changed:", *itertools.islice(lines, _DIFF_LINES)])
