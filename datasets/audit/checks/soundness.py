"""Checks that nothing in the dataset would mislead a model, or whoever evaluates one."""

from collections.abc import Iterator
from typing import Any

from ..counting.inputs import UNEXPLAINED
from ..figures.figure import in_split_order
from .wording import Evidence, Outcome, counted, listed, percent, worst_scenarios

_REPAIR = "`isoloom verify --repair` records damaged shards again."
_MOST_OF_A_SCENARIO = 0.5
_FEWEST_TO_JUDGE = 4


def leaked_maps(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "leaked_maps")
    if found["count"] is None:
        return Outcome(None)
    return Outcome(
        found["count"],
        f"Leakage: {counted(found['count'], 'map is', 'maps are')} shared by {' and '.join(found['splits'])}",
        f"{_maps(found['examples'], found['count'])}. A model is then tested on ground that it has seen.",
        notable=found["count"] > 0,
    )


def leaked_episodes(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "leaked_episodes")
    return Outcome(
        found["count"] if found["of"] else None,
        f"Leakage: {counted(found['count'], 'episode has', 'episodes have')} the same content as one in another split",
        f"In {worst_scenarios(found)}. Test scores on them measure memory.",
        notable=found["count"] > 0,
    )


def leaked_frames(evidence: Evidence) -> Outcome:
    meaning = "The engine has no maps to keep the splits apart, and scores on these frames measure memory."
    found = _hazard(evidence, "leaked_frames")
    return _found(found, "Leakage", "frames of val and test are also in train", meaning, any_is_notable=True)


def split_drift(evidence: Evidence) -> Outcome:
    rows = [row for row in _hazard(evidence, "drift")["rows"] if not row["intended"]]
    rows.sort(key=lambda row: -row["beyond_chance"])
    far = [row for row in rows if row["beyond_chance"] > evidence.thresholds.max_split_drift]
    gaps = (f"{row['title']} in {row['split']} ({percent(row['distance'])} apart)" for row in far)
    return Outcome(
        rows[0]["beyond_chance"] if rows else None,
        f"Drift: {' and '.join(in_split_order(row['split'] for row in far))} would not measure what train teaches",
        f"{listed(gaps, between='; ')}.",
    )


def duplicate_episodes(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "duplicate_episodes")
    copied = "".join(f" Episode {each['id']} is there {each['times']:,} times." for each in found["examples"][:1])
    causes = "Either rows were copied, or the scenario ignores its seed."
    return _found(found, "Duplicated episodes", "repeat another", f"{copied} {causes}".strip(), any_is_notable=True)


def duplicate_moments(evidence: Evidence) -> Outcome:
    found, leaked = _hazard(evidence, "duplicate_moments"), _hazard(evidence, "leaked_moments")["count"]
    worst = max((part["count"] / part["of"] for part in found["scenarios"].values()), default=0.0)
    return Outcome(
        worst if found["of"] else None,
        f"Duplicate moments: {found['count']:,} of {found['of']:,} show the same scene as another",
        f"In {worst_scenarios(found)}. Such a scenario ignores its seed, or fixes all that the stage would vary."
        + f" {leaked:,} of the moments are in more than one split." * (leaked > 0),
    )


def duplicate_segments(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "duplicate_segments")
    return _found(found, "Duplicate segments", "repeat another row for row", "They weigh more than they should.")


def near_duplicate_segments(evidence: Evidence) -> Outcome:
    meaning = "They have the same input and nearly the same arrangement on screen, wherever on the map it is."
    return _found(
        _hazard(evidence, "near_duplicate_segments"), "Near-duplicate segments", "nearly repeat another", meaning
    )


def idle_segments(evidence: Evidence) -> Outcome:
    meaning = "The player presses nothing, and nothing on screen moves."
    return _found(_hazard(evidence, "idle_segments"), "Idle segments", "show nothing happening", meaning)


def frozen_segments(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "frozen_segments")
    meaning = "The picture stays the same while the player's state goes on."
    return _found(found, "Frozen frames", "examined segments stand still", meaning, any_is_notable=True)


def blank_segments(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "blank_segments")
    return _found(
        found, "Blank frames", "examined segments have one", "A blank frame is all one colour.", any_is_notable=True
    )


def out_of_step(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "out_of_step")
    ways = listed(
        f"{'explained by no shift' if way == UNEXPLAINED else f'shifted {way}'} in {counted(count, 'episode')}"
        for way, count in found["episodes"].items()
    )
    return Outcome(
        found["share"],
        f"Actions are out of step with movement: {ways}",
        f"In {worst_scenarios(found)}. Action t should lead from state t to state t + 1.",
        notable=found["count"] > 0,
    )


def prefix_overflow(evidence: Evidence) -> Outcome:
    found = evidence.figures["hazards"].get("prefix")
    if found is None:
        return Outcome(None)
    causes = listed(f"{cause.replace('_', ' ')} ({count:,})" for cause, count in found["causes"].items())
    return _found(
        found, "Did not fit the prefix", "segments lack something", f"Left out: {causes}.", any_is_notable=True
    )


def missing_shards(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "missing_shards")
    if not found["count"] and not found["complete"]:
        return Outcome(found["count"], "The dataset is not marked complete", "A run may still be writing it.", True)
    names = (f"{name} (set aside: {error})" if error else name for name, error in found["shards"].items())
    return Outcome(
        found["count"],
        f"The dataset is incomplete: {counted(found['count'] or 0, 'shard is', 'shards are')} missing",
        f"{listed(names, found['count'], '; ')}. `isoloom run DATA --out DATA` records them.",
        notable=bool(found["count"]),
    )


def broken_rows(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "broken_rows")
    problems = listed((f"{count:,} {problem}" for problem, count in found["problems"].items()), between="; ")
    title = f"{counted(found['count'], 'row does', 'rows do')} not fit the other tables"
    return Outcome(found["count"], title, f"{problems}. {_REPAIR}", notable=found["count"] > 0)


def damaged_files(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "damaged_files")
    files = listed((f"{key} {problem}" for key, problem in found["files"].items()), found["count"], "; ")
    return Outcome(
        found["count"],
        f"Damage: {counted(found['count'], 'file is', 'files are')} not as committed",
        f"{files}. The figures count the files as they are now; the fingerprint is of what was committed. {_REPAIR}",
        notable=found["count"] > 0,
    )


def soundness_notes(evidence: Evidence) -> Iterator[tuple[str, str]]:
    maps = _hazard(evidence, "leaked_maps")
    if count := maps["declared_shared"]:
        title = f"{counted(count, 'fixed map is', 'fixed maps are')} in several splits, as the recipe declares"
        yield title, f"{_maps(maps['shared_examples'], count)}."
    for name in ("segment", "moment"):
        if (found := _hazard(evidence, f"leaked_{name}s"))["count"]:
            title = f"{counted(found['count'], name)} with the same content as one in another split"
            yield title, f"In {worst_scenarios(found)}."


def _found(found: dict[str, Any], name: str, predicate: str, meaning: str, any_is_notable: bool = False) -> Outcome:
    """A share of the whole dataset. One scenario that is mostly affected is notable, however small it is."""
    swamped = any(
        part["of"] >= _FEWEST_TO_JUDGE and part["count"] > _MOST_OF_A_SCENARIO * part["of"]
        for part in found["scenarios"].values()
    )
    return Outcome(
        found["share"],
        f"{name}: {found['count']:,} of {found['of']:,} {predicate}",
        f"In {worst_scenarios(found)}. {meaning}",
        notable=swamped or (any_is_notable and found["count"] > 0),
    )


def _maps(examples: list[dict[str, Any]], count: int) -> str:
    uses = (
        f"Map {level['map_id']} is in {' and '.join(level['splits'])} ({listed(level['scenarios']) or 'unused'})"
        for level in examples
    )
    return listed(uses, count, "; ")


def _hazard(evidence: Evidence, name: str) -> dict[str, Any]:
    found: dict[str, Any] = evidence.figures["hazards"][name]
    return found
