"""What is counted in a unit's rows: the mix, hashes of content, labels, and how input is held and timed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
import xxhash

from ...engine_bridge.audit_batch import NO_ROW, Flags, Hashes, Indices, Row, hash_columns, hash_fields, signed, sum_by
from ...engine_bridge.audit_profile import LAGS, AuditProfile, Label, column_names
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import parse_stratum_label
from ..storage.schemas import maps_from_arrow
from .totals import SAMPLES_A_STRATUM, Partial, place_of
from .units import UnitFiles, UnitRows

MOMENT_BINS = 8


def count_mix(unit: UnitRows, partial: Partial) -> None:
    tallies = partial.tallies
    for episode in unit.listed_episodes:
        tallies["episodes"][place_of(episode)] += 1
        tallies["episode_lengths"][episode["ticks"],] += 1
        if episode["parent_id"] is None:
            tallies["attempts"][episode["scenario"], "kept"] += 1
            tallies["attempts"][episode["scenario"], "rejected"] += episode["attempt"]
    for segment in unit.segments:
        tallies["segments"][place_of(segment)] += 1
        tallies["entry_strata"][segment["entry"], segment["stratum"]] += 1
        tallies["segment_ticks"][()] += segment["ticks"]
        if moment := unit.moments.get(segment["moment_id"]):
            tallies["moment_places"][segment["scenario"], _moment_bin(segment, moment)] += 1
        elif segment["moment_id"] is not None:
            unit.broken["segments whose moment is not there"] += 1
    groups = Counter((segment["entry"], segment["group_id"]) for segment in unit.segments)
    tallies["group_sizes"].update((entry, size) for (entry, _), size in groups.items())
    tallies["contiguous_lengths"].update((length,) for length in _contiguous_lengths(unit.segments))


def count_rejections(files: UnitFiles, partial: Partial) -> None:
    """A rejected attempt leaves no rows: only the commit knows why it was rejected."""
    if commit := files.commit:
        for causes in commit.rejections.values():
            partial.tallies["rejections"].update({(commit.summary.scenario, cause): n for cause, n in causes.items()})


def list_samples(unit: UnitRows, partial: Partial) -> None:
    """Each stratum's first segments in each split, in a seeded order that is the same however they are sharded."""
    seed = stable_id("audit sample", unit.files.dataset.manifest.engine_options.seed)
    shown = np.array([segment["moment_id"] or segment["group_id"] for segment in unit.segments], np.int64)
    ranked = sorted(
        (*place_of(segment), rank, segment["segment_id"], segment["episode_id"])
        for segment, rank in zip(unit.segments, signed(hash_columns(shown ^ seed)), strict=True)
    )
    origin = unit.files.unit.name, unit.files.unit.digest
    for _, stratum in groupby(ranked, key=lambda row: row[:3]):
        one_view_each = [next(views) for _, views in groupby(stratum, key=lambda row: row[3])]
        partial.listings["samples"] += [(*row, *origin) for row in one_view_each[:SAMPLES_A_STRATUM]]


def list_map_uses(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    places = [{place_of(episode)} for episode in unit.episodes]
    for row in (*unit.listed_episodes, *unit.segments):
        places[unit.place_of[row["episode_id"]]].add(place_of(row))
    uses = {(*place, level) for episode, level in game.used_maps(unit) for place in places[episode]}
    partial.listings["map_uses"] += sorted(uses)
    partial.listings["visits"] += game.map_visits(unit)


def list_maps(files: UnitFiles, game: AuditProfile, partial: Partial) -> None:
    for level in maps_from_arrow(files.table("maps"), game.spec):
        content = stable_id(level.cells.shape, xxhash.xxh3_128_hexdigest(level.cells.tobytes()))
        row = (level.map_id, level.environment, level.split, level.pooled, content, game.walkable_cells(level))
        partial.listings["maps"].append(row)


def _moment_bin(segment: Row, moment: Row) -> int:
    """Which eighth of the segment holds the moment's middle."""
    half_ticks = 2 * (moment["start_tick"] - segment["start_tick"]) + moment["ticks"]
    return int(min(max(half_ticks * MOMENT_BINS // (2 * segment["ticks"]), 0), MOMENT_BINS - 1))


def _contiguous_lengths(segments: list[Row]) -> Iterator[int]:
    """The lengths of the stretches that one player's adjoining segments cover."""
    start = stop = 0
    last_player = None
    for player, clock, ticks in sorted((row["player"], row["clock"], row["ticks"]) for row in segments):
        if player != last_player or clock > stop:
            yield from [stop - start] if stop else []
            start, stop, last_player = clock, clock, player
        stop = max(stop, clock + ticks)
    yield from [stop - start] if stop else []


_SHAPE_TICKS = 8
"""A segment's shape looks at positions once in so many ticks."""


def list_content(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    ticks, siblings = _tick_hashes(unit, game), _sibling_numbers(unit)
    contents = signed(hash_columns(_episode_hashes(unit, ticks), siblings))
    for episode in unit.listed_episodes:
        content = contents[unit.place_of[episode["episode_id"]]]
        partial.listings["episodes"].append(
            (*place_of(episode), episode["episode_id"], content, episode["entry"], episode["index"])
        )

    segment, clock = unit.segment_ticks
    rows = sum_by(segment, hash_columns(ticks[clock], clock - unit.of_segments("clock")[segment]), len(unit.segments))
    sibling = siblings[unit.of_segments("episode")]
    contents = signed(hash_columns(rows, unit.of_segments("player"), sibling))
    shapes = signed(hash_columns(_shapes(unit, game), sibling)) if game.position else contents
    for row, content, shape in zip(unit.segments, contents, shapes, strict=True):
        partial.listings["segments"].append((*place_of(row), row["segment_id"], content, shape))
    _list_moments(unit, game, ticks, sibling, partial)


def _list_moments(unit: UnitRows, game: AuditProfile, ticks: Hashes, siblings: Indices, partial: Partial) -> None:
    """What is on screen during each moment, whenever it comes: the stage varies the warm-up even for a fixed scene."""
    moments = [unit.moments.get(segment["moment_id"]) for segment in unit.segments]
    starts, lengths = (
        np.array([each[name] if each else 0 for each in moments], np.int64) for name in ("start_tick", "ticks")
    )
    if game.scene:
        segment, row = unit.sightings
        clock, hashes = unit.entities.clock[row], hash_columns(*(unit.entities.rows[name][row] for name in game.scene))
    else:
        segment, clock = unit.segment_ticks
        hashes = ticks[clock]
    offsets = clock - (unit.starts[unit.of_segments("episode")] + starts)[segment]
    during = (offsets >= 0) & (offsets < lengths[segment])
    scenes = sum_by(segment[during], hash_columns(hashes[during], offsets[during]), len(moments))
    views = sorted(zip(signed(hash_columns(scenes, siblings)), range(len(moments)), strict=True))
    one_view_each = {unit.segments[place]["moment_id"]: (place, content) for content, place in views if moments[place]}
    for moment_id, (place, content) in one_view_each.items():
        partial.listings["moments"].append((*place_of(unit.segments[place]), moment_id, content))
        partial.tallies["moments"][unit.segments[place]["scenario"],] += 1


def count_idle_segments(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    segment, clock = unit.segment_ticks
    busy = np.zeros(len(unit.segments), np.bool_)
    has_input = np.append(game.has_input(unit.actions.rows), False)
    busy[segment[has_input[unit.actions.find(clock, unit.of_segments("player")[segment])]]] = True
    sighted, row = unit.sightings
    after_the_first = unit.entities.clock[row] > unit.of_segments("clock")[sighted]
    busy[sighted[changed(unit, row, game.motion) & after_the_first]] = True
    partial.tallies["idle"].update((unit.segments[place]["scenario"],) for place in np.flatnonzero(~busy))


def count_prefix_omissions(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    for segment, record in unit.segment_records if game.has_prefix else ():
        start = segment["start_tick"]
        omissions = game.prefix_omissions(record, segment["player"], start, start + segment["ticks"])
        partial.tallies["incomplete_prefixes"][segment["scenario"],] += bool(omissions)
        partial.tallies["prefix_omissions"].update({(cause,): count for cause, count in omissions.items()})


def changed(unit: UnitRows, rows: Indices, columns: list[str], least: Mapping[str, int] | None = None) -> Flags:
    """Whether each of these rows of `entities` differs, in these columns, from the entity's row a tick before.

    Where `least` names a column, a smaller difference does not count.
    """
    entities, before = unit.entities.rows, unit.entities.previous[rows]
    differences = [
        np.abs(entities[name][rows].astype(np.int64) - entities[name][before]) >= least[name]
        if least and name in least
        else entities[name][rows] != entities[name][before]
        for name in columns
    ]
    return np.asarray(np.any(differences, axis=0) & (before != NO_ROW))


def _tick_hashes(unit: UnitRows, game: AuditProfile) -> Hashes:
    """For each time on the clock, a hash of its rows but for their tick."""
    hashes = np.zeros(unit.starts[-1], np.uint64)
    for name in game.content_tables:
        table = unit.tables[name]
        if columns := [field.name for field in unit.spec.table(name).fields if field.name != "tick"]:
            hashes += sum_by(table.clock, hash_fields(table.rows, columns), len(hashes))
    return hashes


def _episode_hashes(unit: UnitRows, ticks: Hashes) -> Hashes:
    episode = np.repeat(np.arange(len(unit.episodes)), np.diff(unit.starts))
    hashes = sum_by(episode, hash_columns(ticks, np.arange(len(ticks)) - unit.starts[episode]), len(unit.episodes))
    # Episodes that have lost their rows are damaged, but are no copies of each other.
    has_rows = np.bincount(unit.entities.episode, minlength=len(hashes)) > 0
    return np.where(has_rows, hashes, np.array([row["episode_id"] for row in unit.episodes], np.uint64))


def _sibling_numbers(unit: UnitRows) -> Indices:
    """0 for a parent, and 1, 2, ... for its branches. They share rows by design, so each is hashed apart."""
    branches: Counter[int] = Counter()
    numbers = np.zeros(len(unit.episodes), np.int64)
    for place, episode in enumerate(unit.episodes):
        if episode["parent_id"] is not None:
            branches[episode["parent_id"]] += 1
            numbers[place] = branches[episode["parent_id"]]
    return numbers


def _shapes(unit: UnitRows, game: AuditProfile) -> Hashes:
    """The player's input, and roughly where each kind on screen is from where the player began."""
    segment, clock = unit.segment_ticks
    starts, count = unit.of_segments("clock"), len(unit.segments)
    acted = unit.actions.find(clock, unit.of_segments("player")[segment])
    inputs = np.append(hash_fields(unit.actions.rows, game.inputs), np.uint64(0))[acted]
    shapes = sum_by(segment, hash_columns(inputs, clock - starts[segment]), count)

    sighted, row = unit.sightings
    offsets = unit.entities.clock[row] - starts[sighted]
    sighted, row, offsets = (column[offsets % _SHAPE_TICKS == 0] for column in (sighted, row, offsets))
    rows, origins = unit.entities.rows, unit.entities.find(starts, unit.of_segments("player"))[sighted]
    places = [
        (rows[axis][row].astype(np.int64) - rows[axis][origins] + game.near // 2) // game.near for axis in game.position
    ]
    return shapes + sum_by(sighted, hash_columns(offsets, *places, *(rows[name][row] for name in game.identity)), count)


FIRST, SAME, CHANGED = SEQUELS = ("first", "same", "changed")


def count_labels(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    for label in game.labels():
        _count_label(unit, label, partial)
    partial.tallies["skill_traces"].update({(table, skill): n for table, skill, n in game.skill_traces(unit) if n})
    casts = game.casts(unit)
    for place, episode in enumerate(unit.episodes):
        if episode["parent_id"] is None:
            named = sorted(game.skills_named(parse_stratum_label(episode["stratum"])))
            uncast = (skill for skill in named if (place, skill) not in casts)
            partial.tallies["uncast"].update((episode["scenario"], episode["stratum"], skill) for skill in uncast)


def _count_label(unit: UnitRows, label: Label, partial: Partial) -> None:
    codes, previous, episode, seen = label.read(unit)
    if not len(codes):
        return
    splits, split_of = unit.splits
    codes = codes.astype(np.int64)
    lowest = int(codes.min())
    sequel = (1 + (codes != codes[previous])) * (previous != NO_ROW)
    shape = (len(splits), 2, len(SEQUELS), int(codes.max()) - lowest + 1)
    cells = ((split_of[episode] * 2 + seen) * len(SEQUELS) + sequel) * shape[-1] + codes - lowest
    counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)

    values, sequels = counts.sum(axis=2), counts.sum(axis=(0, 3))
    for split, on_screen, code in np.argwhere(values).tolist():
        value = label.names[code + lowest] if label.names else code + lowest
        key = (label.key, splits[split], bool(on_screen), value)
        partial.tallies["labels"][key] += int(values[split, on_screen, code])
    for on_screen, kind in np.argwhere(sequels).tolist():
        partial.tallies["sequels"][label.key, bool(on_screen), SEQUELS[kind]] += int(sequels[on_screen, kind])
    # Drift is judged against chance, and a few long episodes are a smaller sample than many short ones.
    sizes = np.bincount(episode[seen], minlength=len(unit.episodes))
    for row, size in zip(unit.episodes, sizes.tolist(), strict=True):
        partial.tallies["squared_sizes"][label.key, row["split"]] += size * size


IN_STEP, UNEXPLAINED = "in step", "unexplained"
_FEWEST_STEPS = 3
_MOST_UNEXPLAINED = 0.25


def count_key_holds(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    """A hold is a run of ticks on which one driver of one player holds the same thing."""
    chosen = np.flatnonzero(unit.players_actions)
    chosen = chosen[np.argsort(unit.actions.rows["entity_id"][chosen], kind="stable")]
    rows, clock = unit.actions.rows[chosen], unit.actions.clock[chosen]
    styles = column_names(unit.spec, "actions", "driver") if "driver" in (rows.dtype.names or ()) else None
    keys, drivers = game.held_keys(rows), rows["driver"] if styles else np.zeros(len(rows), np.uint8)
    follows = (clock == np.roll(clock, 1) + 1) & (drivers == np.roll(drivers, 1))
    follows &= rows["entity_id"] == np.roll(rows["entity_id"], 1)
    heads = np.flatnonzero(~follows | (keys != np.roll(keys, 1)))
    lengths, held = np.diff(heads, append=len(rows))[keys[heads] != 0], heads[keys[heads] != 0]
    names = [styles[code] if styles else "all" for code in drivers[held].tolist()]
    partial.tallies["key_holds"].update(zip(names, lengths.tolist(), strict=True))
    reverses = game.reverses(keys[held - 1], keys[held])
    partial.tallies["reversals"].update((names[hold],) for hold in np.flatnonzero(reverses & follows[held]))


def count_timing(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    agreement = game.agreement(unit)
    if agreement is None:
        return
    count = len(unit.episodes)
    steps = np.bincount(agreement.episode, minlength=count).tolist()
    explained = {lag: np.bincount(agreement.episode[agreement.explained[lag]], minlength=count) for lag in LAGS}
    partial.tallies["steps"][()] += sum(steps)
    partial.tallies["steps_explained"].update({(lag,): int(counts.sum()) for lag, counts in explained.items()})
    for place, episode in enumerate(unit.episodes):
        scores = Counter({lag: int(explained[lag][place]) for lag in sorted(LAGS, key=abs)})
        partial.tallies["timing"][episode["scenario"], _timing(scores, steps[place], game.exact_steps)] += 1


def _timing(explained: Counter[int], steps: int, exact: bool) -> str:
    """What one episode's steps say of its actions, given how many of them each lag explains."""
    lag, best = explained.most_common(1)[0]
    # A scenario may move a body by hand, which no lag explains; so a lag must do better, and not merely badly.
    if best > explained[0] if exact else best >= max(_FEWEST_STEPS, 2 * explained[0] + 1, steps / 2):
        return f"{abs(lag)} tick{'s' * (abs(lag) > 1)} {'late' if lag > 0 else 'early'}"
    if exact and steps - explained[0] >= max(_FEWEST_STEPS, _MOST_UNEXPLAINED * steps):
        return UNEXPLAINED
    return IN_STEP
