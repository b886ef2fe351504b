"""What the verdict of a dataset of the built-in game should say, worked out in DuckDB with none of the audit's code."""

from typing import NamedTuple

import numpy as np

from isoloom.datasets.frames.frame_file import pixel_checksum
from isoloom.datasets.reader import open_dataset
from support.recounting import LABELS, with_sightings


class Listing(NamedTuple):
    """A finding names the first six of these, and counts the others."""

    items: list[str]
    after: str = ""


class Expected(NamedTuple):
    value: float | None
    says: tuple[str | Listing, ...] = ()
    """Every part of the finding that has a number in it, should there be a finding."""


_TABLES = """
CREATE TABLE siblings AS SELECT episode_id,
    if(parent_id IS NULL, 0, row_number() OVER (PARTITION BY parent_id ORDER BY file_row_number)) AS sibling
FROM read_parquet('{folder}/episodes/*.parquet', file_row_number = true);

CREATE TABLE tick_rows AS SELECT episode_id, tick, md5(string_agg(line ORDER BY line)) AS rows FROM (
    SELECT episode_id, tick, row(*COLUMNS(* EXCLUDE (episode_id, tick)))::TEXT AS line FROM entities
    UNION ALL SELECT episode_id, tick, row(*COLUMNS(* EXCLUDE (episode_id, tick)))::TEXT FROM effects
    UNION ALL SELECT episode_id, tick, row(*COLUMNS(* EXCLUDE (episode_id, tick)))::TEXT FROM actions
) GROUP BY ALL;

CREATE TABLE steps AS SELECT *, lag(x) OVER turn AS last_x, lag(y) OVER turn AS last_y,
    (anim_mode, anim_phase) != (lag(anim_mode) OVER turn, lag(anim_phase) OVER turn) AS animated
FROM entities WINDOW turn AS (PARTITION BY episode_id, entity_id ORDER BY tick);

CREATE TABLE viewed AS SELECT s.*, e.tick, e.x, e.y, e.last_x, e.last_y, e.animated, a.move, a.button
FROM segments s JOIN steps e ON (e.episode_id, e.entity_id) = (s.episode_id, s.player)
    AND e.tick - s.start_tick BETWEEN 0 AND s.ticks - 1
LEFT JOIN actions a ON (a.episode_id, a.entity_id, a.tick) = (s.episode_id, s.player, e.tick);

CREATE TABLE on_screen AS SELECT segment_id, start_tick, steps.*
FROM sightings JOIN steps USING (episode_id, tick, entity_id) JOIN segments USING (segment_id);

CREATE TABLE episode_contents AS
SELECT episode_id AS id, scenario, split, (sibling, list(rows ORDER BY tick)) AS content
FROM episodes JOIN siblings USING (episode_id) JOIN tick_rows USING (episode_id) GROUP BY id, scenario, split, sibling;

CREATE TABLE segment_contents AS
SELECT segment_id AS id, scenario, split, (sibling, player, list(rows ORDER BY tick)) AS content
FROM viewed JOIN siblings USING (episode_id) JOIN tick_rows USING (episode_id, tick)
GROUP BY id, scenario, split, sibling, player;

CREATE TABLE moment_contents AS SELECT id, scenario, split, (sibling, list_sort(list(scene))) AS content FROM (
    SELECT m.moment_id AS id, scenario, split, sibling,
        list_sort(list((o.tick - m.start_tick, kind, x, y, hp, facing, anim_mode)::TEXT)) AS scene
    FROM segments s JOIN siblings USING (episode_id) JOIN moments m USING (moment_id)
    JOIN on_screen o USING (segment_id)
    WHERE o.tick - m.start_tick BETWEEN 0 AND m.ticks - 1 GROUP BY id, scenario, split, sibling, segment_id
) GROUP BY id, scenario, split, sibling;

CREATE TABLE segment_shapes AS SELECT segment_id AS id, scenario, (sibling, inputs, places) AS content FROM (
    SELECT segment_id, scenario, sibling, list((move, button) ORDER BY tick) AS inputs
    FROM viewed JOIN siblings USING (episode_id) GROUP BY ALL
) JOIN (
    SELECT segment_id, list_sort(list(
        (o.tick - o.start_tick, kind, floor((o.x - v.x + 16) / 32), floor((o.y - v.y + 16) / 32))::TEXT
    )) AS places
    FROM on_screen o JOIN viewed v USING (segment_id) WHERE v.tick = v.start_tick AND (o.tick - o.start_tick) % 8 = 0
    GROUP BY 1
) USING (segment_id);
"""
_REPEATS = "(SELECT scenario, id != min(id) OVER (PARTITION BY content) AS found FROM {})"
_LEAKS = "(SELECT scenario, count(DISTINCT split) OVER (PARTITION BY content) > 1 AS found FROM {})"
_IDLE = """(
    SELECT scenario, NOT (
        segment_id IN (SELECT segment_id FROM viewed WHERE move != 'none' OR button != 'none')
        OR segment_id IN (SELECT segment_id FROM on_screen WHERE tick > start_tick AND (x != last_x OR y != last_y))
    ) AS found FROM segments
)"""
_FROZEN = """(
    SELECT scenario, bool_or(moves >= 3 OR animated >= 21) AS found FROM (
        SELECT scenario, segment_id, count(*) FILTER (same AND (x != last_x OR y != last_y)) AS moves,
            count(*) FILTER (same AND animated) AS animated
        FROM (
            SELECT *, sum((NOT same)::INT) OVER (PARTITION BY segment_id ORDER BY tick) AS stretch FROM (
                SELECT *,
                    checksum IS NOT DISTINCT FROM lag(checksum) OVER (PARTITION BY segment_id ORDER BY tick) AS same
                FROM viewed JOIN frames USING (segment_id, tick)
            )
        ) GROUP BY scenario, segment_id, stretch
    ) GROUP BY scenario, segment_id
)"""
_BLANK = """(
    SELECT scenario, bool_or(checksum IN {}) AS found FROM segments JOIN frames USING (segment_id)
    GROUP BY scenario, segment_id
)"""
_OUT_OF_STEP = """(
    WITH ways(move, dx, dy) AS (
        VALUES ('none', 0, 0), ('n', -1, -1), ('ne', 0, -1), ('e', 1, -1), ('se', 1, 0), ('s', 1, 1), ('sw', 0, 1),
            ('w', -1, 1), ('nw', -1, 0)
    ), explained AS (
        SELECT e.episode_id, shift, count(*) AS steps,
            count(*) FILTER (dx = sign(x - last_x) AND dy = sign(y - last_y)) n
        FROM steps e CROSS JOIN range(-2, 3) shifts(shift)
        LEFT JOIN actions a ON (a.episode_id, a.entity_id, a.tick) = (e.episode_id, e.entity_id, e.tick - 1 + shift)
        LEFT JOIN ways USING (move) WHERE branch IN ('walk', 'idle') AND last_x IS NOT NULL GROUP BY 1, 2
    )
    SELECT scenario, max(n) > max(n) FILTER (shift = 0)
        OR max(steps - n) FILTER (shift = 0) >= greatest(3, max(steps) / 4) AS found
    FROM episodes LEFT JOIN explained USING (episode_id) GROUP BY scenario, episode_id
)"""
_OVERFLOW = """(
    SELECT scenario, bool_or(
        (episode_id, tick) IN (SELECT (episode_id, tick) FROM events WHERE kind = 'slots_full')
        OR ((tick - start_tick) % 2 = 1 AND greatest(abs(x - last_x), abs(y - last_y)) > 32)
    ) AS found FROM viewed GROUP BY scenario, segment_id
)"""
_MAPS_IN_SEVERAL_SPLITS = """
    SELECT min(map_id), list(DISTINCT e.split), list_sort(list(DISTINCT scenario))
    FROM episodes e JOIN (SELECT DISTINCT episode_id, map_id FROM world) USING (episode_id) JOIN maps USING (map_id)
    GROUP BY width, ground, prop, floor, ramp, block, light, mark HAVING count(DISTINCT e.split) > 1
"""
_BROKEN = """
    SELECT (SELECT count(*) FROM segments ANTI JOIN episodes USING (episode_id, scenario, stratum, split))
        + (SELECT count(*) FROM segments ANTI JOIN moments USING (moment_id) WHERE moment_id IS NOT NULL)
        + (SELECT count(*) - count(DISTINCT (episode_id, tick, entity_id)) FROM entities)
        + (SELECT count(*) - count(DISTINCT (episode_id, tick, entity_id)) FROM actions)
"""
_DRIFT = """
    WITH seen AS (SELECT * FROM ({}) JOIN episodes USING (episode_id) WHERE seen),
    sizes AS (
        SELECT split, sum(n) AS total, sum(n) ** 2 / sum(n * n) AS sample
        FROM (SELECT split, count(*) AS n FROM seen GROUP BY split, episode_id) GROUP BY 1
    ), pairs AS (
        SELECT b.split, a.total AS a_total, b.total AS b_total, 1 / a.sample + 1 / b.sample AS spread,
            count(*) FILTER (seen.split = 'train') AS a_n, count(*) FILTER (seen.split = b.split) AS b_n
        FROM sizes a, sizes b, seen WHERE a.split = 'train' AND b.split != 'train' GROUP BY 1, 2, 3, 4, value
    )
    SELECT split, sum(abs(a_n / a_total - b_n / b_total)) / 2, sum(sqrt(part * (1 - part) * spread))
    FROM (SELECT *, (a_n + b_n) / (a_total + b_total) AS part FROM pairs) GROUP BY 1
"""
_HEIGHTS = ("level 0", "ramp 0-1", "level 1", "ramp 1-2", "level 2")
_TITLES = {
    "branch": "Movement branches",
    "skill": "Skills",
    "event": "Events",
    "kind": "Entity kinds",
    "environment": "Environments",
    "height": "Heights",
}
_UNUSUAL = ("none", "portal", "slots_full")
_SPLITS = ("train", "val", "test")


class Wanted(NamedTuple):
    """What the rows cannot say, and the test knows from the recipe that it wrote."""

    planned: dict[tuple[str, str], int]
    """By scenario and stratum, zeros included."""
    splits: set[str]
    meant_for: dict[tuple[str, str], set[str]]
    skills: set[str]
    """Those that a stratum names."""
    missing_shards: list[str]
    shares_maps: bool
    holds_out: bool
    thresholds: dict


class Recount:
    def __init__(self, folder, wanted):
        self.wanted, self.limit, self.connection = wanted, wanted.thresholds, with_sightings(folder)
        self.connection.execute(_TABLES.format(folder=folder))
        stored = "views" if any(folder.glob("views/*")) else "(SELECT 0 segment_id, 0 tick, 0 checksum LIMIT 0)"
        self.connection.execute(f"CREATE VIEW frames AS SELECT segment_id, tick, checksum FROM {stored}")
        self.manifest = open_dataset(folder).manifest
        self.cells = {
            row[:3]: row[3] for row in self.ask("SELECT scenario, stratum, split, count(*) FROM segments GROUP BY ALL")
        }
        self.strata = {key: sum(self.cells.get((*key, split), 0) for split in _SPLITS) for key in wanted.planned}
        self.maps = [
            f"Map {level} is in {' and '.join(sorted(splits, key=_SPLITS.index))} ({', '.join(scenarios)})"
            for level, splits, scenarios in self.ask(_MAPS_IN_SEVERAL_SPLITS)
        ]
        names = {**self.manifest.spec.vocabulary, "height": _HEIGHTS}
        self.absent = {}
        for label in _TITLES:
            found = {*_UNUSUAL, *(value for (value,) in self.ask(f"SELECT DISTINCT value FROM ({LABELS[label]})"))}
            self.absent[label] = [name for name in names[label] if name not in found]

    def ask(self, query):
        return self.connection.sql(query).fetchall()

    def totals(self):
        (row,) = self.ask("""
            SELECT (SELECT count(*) FROM segments), count(*), sum(ticks), (SELECT count(*) FROM moments),
                (SELECT count(DISTINCT map_id) FROM world), (SELECT count(*) FROM frames) FROM episodes
        """)
        return dict(zip(("segments", "episodes", "ticks", "moments", "maps", "stored_frames"), row, strict=True))

    def checks(self):
        missing, leaked = self.wanted.missing_shards, [] if self.wanted.shares_maps else self.maps
        width, height = self.manifest.resolution
        blanks = tuple(pixel_checksum(np.full((height, width, 3), level, np.uint8)) for level in (0, 255))
        near = f"""(
            SELECT scenario, row_number() OVER (PARTITION BY scenario) <= sum(found::INT) OVER (PARTITION BY scenario)
                - (SELECT sum(found::INT) FROM {_REPEATS.format("segment_contents")} c WHERE c.scenario = s.scenario)
                AS found FROM {_REPEATS.format("segment_shapes")} s
        )"""
        count, _, where = self._found(_LEAKS.format("episode_contents"))
        return {
            "max_missing_shards": Expected(len(missing), (f"{len(missing)} shard", Listing(missing))),
            "max_out_of_step_episodes": self._share(_OUT_OF_STEP),
            "max_frozen_segments": self._share(_FROZEN),
            "max_blank_segments": self._share(_BLANK.format(blanks)),
            "max_duplicate_episodes": self._duplicate_episodes(),
            "max_duplicate_moments": self._duplicate_moments(),
            "max_leaked_episodes": Expected(count, (f": {count} episode", where)),
            "max_leaked_maps": Expected(len(leaked), (f": {len(leaked)} map", Listing(leaked))),
            "max_leaked_frames": Expected(None),  # Every episode of this game is on a map.
            "min_scenario_share": self._scenario_shares(),
            "min_skill_casts": self._skills(),
            "require_all": self._required(),
            "min_stratum_share": self._stratum_shares(),
            "min_stratum_segments": self._stratum_segments(),
            "min_split_segments": self._split_segments(),
            "max_split_drift": self._drift(),
            "max_duplicate_segments": self._share(_REPEATS.format("segment_contents")),
            "max_near_duplicate_segments": self._share(near),
            "max_idle_segments": self._share(_IDLE),
            "max_prefix_overflow": self._share(_OVERFLOW),
            "min_yield": self._yields(),
            "max_broken_rows": Expected(self.ask(_BROKEN)[0][0]),
            "max_damaged_files": Expected(0),  # Whole shards are removed, and no file is edited.
        }

    def notes(self):
        """What each note says, in the order of the verdict."""
        wanted = self.wanted
        if wanted.shares_maps and self.maps:
            yield f"{len(self.maps)} fixed map", Listing(self.maps)
        for name in ("segment", "moment"):
            count, _, where = self._found(_LEAKS.format(f"{name}_contents"))
            if count:
                yield f"{count} {name}", where
        absent = {label: names for label, names in self.absent.items() if label not in self.limit["require_all"]}
        if any(absent.values()):
            yield tuple(Listing(names, f"{_TITLES[label]}: ") for label, names in absent.items() if names)
        lacking = []
        for split in _SPLITS:
            strata = [key for key, splits in wanted.meant_for.items() if split in splits]
            if empty := sum((*key, split) not in self.cells for key in strata):
                lacking.append(f"{split} lacks {empty} of {len(strata)}")
        if lacking and not self.limit["min_split_segments"]:
            yield (Listing(lacking),)
        apart = [
            f"{' '.join(key)} ({', '.join(sorted(splits, key=_SPLITS.index))})"
            for key, splits in wanted.meant_for.items()
            if wanted.splits - splits
        ]
        if apart:
            yield f"{len(apart)} strat", Listing(apart)

    def _found(self, rows):
        """From a row for each thing, with its `scenario` and whether it is `found`."""
        parts = self.ask(f"SELECT scenario, count(*) FILTER (found), count(*) FROM {rows} GROUP BY 1")
        where = Listing([f"{name} ({count} of {among})" for name, count, among in parts if count], "In ")
        return sum(part[1] for part in parts), sum(part[2] for part in parts), where

    def _share(self, rows):
        count, among, where = self._found(rows)
        return Expected(count / among if among else None, (f": {count} of {among} ", where))

    def _duplicate_episodes(self):
        value, says = self._share(_REPEATS.format("episode_contents"))
        first = "SELECT min(id), count(*) FROM episode_contents GROUP BY content HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
        return Expected(value, (*says, *(f"Episode {each} is there {times} times" for each, times in self.ask(first))))

    def _duplicate_moments(self):
        rows = _REPEATS.format("moment_contents")
        ((worst,),) = self.ask(f"SELECT max(part) FROM (SELECT avg(found::INT) AS part FROM {rows} GROUP BY scenario)")
        leaked = self._found(_LEAKS.format("moment_contents"))[0]
        return Expected(worst, (*self._share(rows).says, *[f" {leaked} of the moments"] * (leaked > 0)))

    def _scenario_shares(self):
        sums = {
            name: [
                sum(n for key, n in counts.items() if key[0] == name) for counts in (self.strata, self.wanted.planned)
            ]
            for name, _ in self.strata
        }
        shares = {name: have / planned for name, (have, planned) in sums.items()}
        lowest = min(shares, key=shares.get)
        short = [name for name in shares if shares[name] < self.limit["min_scenario_share"]] or [lowest]
        title = f"{len(short)} scenarios" if len(short) > 1 else f"is at {_percent(shares[lowest])}"
        counts = [f"{name} has {sums[name][0]} of {sums[name][1]} segments" for name in short]
        return Expected(shares[lowest], (title, Listing(counts)))

    def _stratum_shares(self):
        shares = {key: self.strata[key] / planned for key, planned in self.wanted.planned.items() if planned}
        thin = [key for key in shares if shares[key] < self.limit["min_stratum_share"]]
        names = [f"{' '.join(key)} ({self.strata[key]} of {self.wanted.planned[key]})" for key in thin]
        return Expected(min(shares.values()), (f"{len(thin)} strat", Listing(names)))

    def _stratum_segments(self):
        least = self.limit["min_stratum_segments"]
        thin = {key: count for key, count in self.strata.items() if count < least}
        state = f"fewer than {least} segments" if any(thin.values()) else "empty"
        names = [f"{' '.join(key)} ({count})" for key, count in thin.items()]
        return Expected(min(self.strata.values()), (f"{len(thin)} strat", state, Listing(names)))

    def _split_segments(self):
        least, meant = self.limit["min_split_segments"], self.wanted.meant_for
        cells = {(*key, split): self.cells.get((*key, split), 0) for key in meant for split in meant[key]}
        thin = [f"{name} {stratum} in {split} ({n})" for (name, stratum, split), n in cells.items() if n < least]
        return Expected(min(cells.values()), (f": {len(thin)} cell", f"than {least} segment", Listing(thin)))

    def _skills(self):
        traces = {
            skill: self.ask(f"""
                SELECT (SELECT count(*) FROM events WHERE kind = 'cast' AND skill = '{skill}'),
                    (SELECT count(*) FROM entities WHERE skill = '{skill}'),
                    count(*) FROM effects WHERE kind = '{skill}'
            """)[0]
            for skill in self.manifest.spec.vocabulary["skill"]
            if skill in self.wanted.skills or ("skill" in self.limit["require_all"] and skill not in _UNUSUAL)
        }
        casts = {skill: rows[0] if all(rows) else 0 for skill, rows in traces.items()}
        lacking = [skill for skill in casts if casts[skill] < self.limit["min_skill_casts"]]
        seen = ["{}: {} rows in events, {} rows in entities, {} rows in effects".format(s, *traces[s]) for s in lacking]
        return Expected(min(casts.values(), default=None), (f"{len(lacking)} skill", Listing(seen), Listing(lacking)))

    def _required(self):
        required = self.limit["require_all"]
        missing = [f"{label} {name}" for label in required if label != "skill" for name in self.absent[label]]
        return Expected(len(missing) if required else None, (f"{len(missing)} required", Listing(missing)))

    def _drift(self):
        labels = LABELS | {"scenario": "SELECT episode_id, scenario AS value, true AS seen FROM episodes"}
        exempt = ("environment", "kind", "skill", "height") if self.wanted.holds_out else ()
        rows = [
            row
            for label in labels
            for row in self.ask(_DRIFT.format(labels[label]))
            if row[0] != "test" or label not in exempt
        ]
        far = [
            f"in {split} ({_percent(apart)} apart)"
            for split, apart, chance in rows
            if apart - chance > self.limit["max_split_drift"]
        ]
        return Expected(max((max(apart - chance, 0) for _, apart, chance in rows), default=None), (Listing(far),))

    def _yields(self):
        rows = self.ask("SELECT scenario, count(*), sum(attempt + 1) FROM episodes WHERE parent_id IS NULL GROUP BY 1")
        low = [f"{name} kept {kept} of {tries}" for name, kept, tries in rows if kept / tries < self.limit["min_yield"]]
        return Expected(min(kept / tries for _, kept, tries in rows), (Listing(low),))


def _percent(share):
    return f"{100 * share:.1f}".removesuffix(".0") + "%"
