"""One-step scores: on the test split's corpus, on random input, and on people's play.

Decisions are marked against the labels sample by sample, so that any group of samples can be summed. The baselines
need no learning, and a head is worth something only where it beats them all.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....datasets.corpora.simulator import Tokenizer
from ....datasets.reader import Dataset
from ....engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, Button, ClockStep, Driver, Impact
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import CELL
from ....engine_bridge.iso.looks import ENVIRONMENTS
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import OUTCOMES
from ....engine_bridge.records import EpisodeRecord
from ....engine_bridge.tokens.layout import Arrays, columns_of
from ..data import SCORING_BATCH, Samples
from ..network import Network
from .deciding import Prediction, predict
from .examples import KNOWN_AT_DEATH
from .free_running import match_on_test_map, play_at_random
from .scene import Numbers, Scene, steps_of

CLOCKS = ("windup", "active", "recovery")
_AMOUNTS = ("damage", "heal", "stun", "slow", "knock")

Key: TypeAlias = tuple[str, str, str]
Tally: TypeAlias = Counter[Key]
MODEL = "model"

_HINDERED = (
    *(Branch.SLIDE_X, Branch.SLIDE_Y, Branch.VEER_LEFT, Branch.VEER_RIGHT),
    *(Branch.BLOCKED_WALL, Branch.BLOCKED_BODY, Branch.DASH_BLOCKED, Branch.KNOCKBACK_BLOCKED),
)
_RARE_BRANCHES = (*_HINDERED, Branch.DASH, Branch.KNOCKBACK)
_IS_HINDERED = np.isin(np.arange(len(Branch)), _HINDERED)

RANDOM_MATCH_TICKS = 300


def nothing_happens(scene: Scene) -> Arrays:
    """Everyone stands, no clock moves, and each animation plays on."""
    now = scene.bodies.now
    guess = dict.fromkeys(("branch", "started", "launch", *CLOCKS, *_AMOUNTS), np.zeros(len(now), np.int64))
    phase = (now["anim_phase"] + 1) % np.array(ANIM_PHASES)[now["anim_mode"]]
    impact = np.zeros(len(scene.effects.now), np.int64)
    return guess | {"facing": now["facing"], "anim_mode": now["anim_mode"], "anim_phase": phase, "impact": impact}


def repeat_the_last_value(scene: Scene) -> Arrays:
    now = scene.bodies.now
    before = scene.past[:, -1] if scene.past.shape[1] else now
    was_there = before["kind"] > 0
    clocks = {
        name: np.select([now[name] > before[name], now[name] < before[name]], [ClockStep.LOAD, ClockStep.COUNT_DOWN])
        for name in CLOCKS
    }
    statuses = {name: now[name] * (now[name] > before[name]) for name in ("stun", "slow")}
    return {
        **{name: now[name] for name in ("branch", "facing", "damage", "anim_mode", "anim_phase")},
        **clocks,
        **statuses,
        "started": before["button"] * (now["windup"] > before["windup"]),
        "launch": (before["windup"] == 1) & (now["windup"] == 0),
        "heal": np.maximum(now["hp"] - before["hp"], 0) * was_there,
        "knock": (now["knock_direction"] + 1) * (now["knockback"] > before["knockback"]),
        "impact": scene.effects.now["impact"],
    }


def do_as_commanded(scene: Scene) -> Arrays:
    """Every key has its effect at once, and nothing is ever in the way."""
    now = scene.bodies.now
    moves, presses = now["move"] > 0, now["button"] > 0
    mode = np.select([now["button"] == Button.ATTACK, presses, moves], [Anim.ATTACK, Anim.CAST, Anim.WALK], Anim.IDLE)
    still = nothing_happens(scene)
    return still | {
        **{name: np.select([presses, now[name] > 0], [ClockStep.LOAD, ClockStep.COUNT_DOWN]) for name in CLOCKS},
        "branch": np.select([presses, moves], [Branch.ROOTED, Branch.WALK], Branch.IDLE),
        "facing": np.where(moves, now["move"] - 1, now["facing"]),
        "started": now["button"],
        "launch": presses,
        "anim_mode": mode,
        "anim_phase": still["anim_phase"] * (mode == now["anim_mode"]),
    }


def see_the_walls(scene: Scene) -> Arrays:
    """Movement by the keys, the statuses and the map: it slides or stops at walls and cliffs, and knows no bodies."""
    now, rules, guess = scene.bodies.now, scene.rules, do_as_commanded(scene)
    rows = np.arange(len(now))
    cooldowns = np.stack([0 * rows, 0 * rows, now["cooldown_1"], now["cooldown_2"], now["cooldown_3"]])
    starts = (rules.kinds["skills"][now["kind"], now["button"]] > 0) & (cooldowns[now["button"], rows] == 0)
    dashes = (rules.skills["dash"][now["skill"]] > 0) & (now["windup"] == 0) & (now["active"] > 0)
    wanted = np.select(
        [now["knockback"] > 0, now["stun"] > 0, dashes, starts | (now["skill"] > 0), now["move"] > 0],
        [Branch.KNOCKBACK, Branch.ROOTED, Branch.DASH, Branch.ROOTED, Branch.WALK],
        Branch.IDLE,
    )
    is_diagonal, slides = now["move"] % 2 == 1, (Branch.SLIDE_X, Branch.SLIDE_Y)
    branch = np.select(
        [_fits(scene, wanted), wanted == Branch.KNOCKBACK, wanted == Branch.DASH]
        + [is_diagonal & _fits(scene, np.full(len(now), slide)) for slide in slides],
        [wanted, Branch.KNOCKBACK_BLOCKED, Branch.DASH_BLOCKED, *slides],
        Branch.BLOCKED_WALL,
    )
    return guess | {"branch": branch}


def _fits(scene: Scene, branches: Numbers) -> Numbers:
    """Whether each body's corners, after this branch, are on open cells with no cliff between them."""
    now, steps = scene.bodies.now, steps_of(scene.bodies.now, branches, scene.rules)
    columns, rows = (
        (now[axis] % CELL + step + np.stack([-now["radius"], now["radius"] - 1])) // CELL + 1
        for axis, step in zip("xy", steps.T, strict=True)
    )
    corners = scene.bodies.terrain[np.arange(len(now)), (3 * rows[:, None] + columns).reshape(4, len(now))]
    fits: Numbers = ~corners["block"].any(0) & (np.ptp(corners["floor"], 0) <= 1)
    return fits


BASELINES: dict[str, Callable[[Scene], Arrays]] = {
    "repeat_last": repeat_the_last_value,
    "as_commanded": do_as_commanded,
    "nothing_happens": nothing_happens,
    "sees_walls": see_the_walls,
}


class Marks(NamedTuple):
    keys: list[Key]
    counts: Numbers
    """[keys, samples]"""

    def total(self, samples: Numbers | slice = slice(None)) -> Tally:
        return Counter(dict(zip(self.keys, self.counts[:, samples].sum(1).tolist(), strict=True)))

    def row(self, *key: str) -> Numbers:
        row: Numbers = self.counts[self.keys.index(key)]  # type: ignore[arg-type]
        return row


class _Truth(NamedTuple):
    values: Arrays
    known: Arrays
    sample: Arrays


def mark(prediction: Prediction, samples: int, among: Numbers | None = None) -> Marks:
    """Only living bodies and live effects count. With `among`, only the bodies that it marks, and no effects."""
    scene, truth = prediction.scene, _truth(prediction.scene, among)
    decided = columns_of(prediction.outcomes, OUTCOMES.fields) | {"impact": prediction.impacts}
    wanting = scene.bodies.now["max_hp"] - scene.bodies.now["hp"]
    guesses = {MODEL: decided | {"heal": np.minimum(decided["heal"], wanting)}}
    guesses |= {name: baseline(scene) for name, baseline in BASELINES.items()}
    marks = [*_head_marks(scene, truth, guesses), *_rare_marks(scene, truth, guesses[MODEL])]
    for name, guess in (("recorded", truth.values), *guesses.items()):
        switches = (guess["anim_mode"] != scene.bodies.now["anim_mode"]) & truth.known["anim_mode"]
        marks.append((("switches", "anim_mode", name), "anim_mode", switches))
    counts = [np.bincount(truth.sample[field][flags], minlength=samples) for _, field, flags in marks]
    return Marks([key for key, _, _ in marks], np.stack(counts))


def summarize(tally: Tally) -> dict[str, Any]:
    """Fractions, which are None where there was nothing to score."""
    heads, rare = ({name: None for kind, name, _ in tally if kind == wanted} for wanted in ("head", "rare"))
    ticks = tally["head", "anim_mode", "count"]
    rates = {name: _share(tally["switches", "anim_mode", name], ticks) for name in ("recorded", MODEL)}
    ratio = _share(*(tally["switches", "anim_mode", name] for name in (MODEL, "recorded")))
    return {
        "heads": {name: _head(tally, name) for name in heads},
        "rare": {name: _rare_class(tally, name) for name in rare},
        "mode_switch_rate": rates | {"ratio": ratio},
    }


def _truth(scene: Scene, among: Numbers | None) -> _Truth:
    values = scene.bodies.labels(*(column.name for column in OUTCOMES.fields))
    labels, impacts = scene.bodies.labels("known", "all_known"), scene.effects.labels("impact", "known")
    counts = True if among is None else among
    known = {name: (labels["known" if name in KNOWN_AT_DEATH else "all_known"] > 0) & counts for name in values}
    return _Truth(
        values | {"impact": impacts["impact"]},
        known | {"impact": (impacts["known"] > 0) & (among is None)},
        dict.fromkeys(values, scene.bodies.sample) | {"impact": scene.effects.sample},
    )


def _head_marks(scene: Scene, truth: _Truth, guesses: dict[str, Arrays]) -> Iterator[tuple[Key, str, Numbers]]:
    now, branch = scene.bodies.now, truth.values["branch"]
    is_hindered = _IS_HINDERED[branch]
    has_moved = steps_of(now, branch, scene.rules).any(1)
    subsets = {
        "movement_branch": (now["move"] > 0) | has_moved | is_hindered,
        "blocked": is_hindered,
        "blocked_onset": is_hindered & (branch != now["branch"]),
        "blocked_or_rooted": is_hindered | ((branch == Branch.ROOTED) & (now["move"] > 0)),
    }
    others = ("facing", "started", *CLOCKS, "launch", "damage", "heal", "stun", "slow", "knock", "anim_mode")
    heads: list[tuple[str, str, Numbers | bool]] = [(name, "branch", subset) for name, subset in subsets.items()]
    for name, field, subset in heads + [(name, name, True) for name in (*others, "anim_phase", "impact")]:
        scored = truth.known[field] & subset
        yield ("head", name, "count"), field, scored
        for guesser, guess in guesses.items():
            yield ("head", name, guesser), field, scored & (guess[field] != truth.values[field])


def _rare_marks(scene: Scene, truth: _Truth, guess: Arrays) -> Iterator[tuple[Key, str, Numbers]]:
    """A guess is right only if its amount, or its direction, is right too."""
    shoots = scene.rules.skills["speed"][scene.bodies.now["skill"]] > 0
    classes: list[tuple[str, str, Any]] = [
        *((name, name, lambda values: values > 0) for name in ("damage", "heal", "stun", "slow", "knock", "launch")),
        ("projectile_launch", "launch", lambda values: (values > 0) & shoots),
        *((f"branch.{code.name.lower()}", "branch", code.value) for code in _RARE_BRANCHES),
        *((f"impact.{code.name.lower()}", "impact", code.value) for code in Impact if code != Impact.NONE),
        ("anim_mode.hit", "anim_mode", Anim.HIT.value),
    ]
    for name, field, member in classes:
        actual, guessed = (
            (member(values[field]) if callable(member) else values[field] == member) & truth.known[field]
            for values in (truth.values, guess)
        )
        yield ("rare", name, "actual"), field, actual
        yield ("rare", name, "guessed"), field, guessed
        yield ("rare", name, "right"), field, actual & (guess[field] == truth.values[field])


def _head(tally: Tally, name: str) -> dict[str, Any]:
    count, errors = tally["head", name, "count"], {who: tally["head", name, who] for who in (MODEL, *BASELINES)}
    accuracies = {who: _share(count - wrong, count) for who, wrong in errors.items()}
    best = min(BASELINES, key=errors.__getitem__)
    return {
        "count": count,
        "errors": errors[MODEL],
        "accuracy": accuracies.pop(MODEL),
        "baseline": accuracies[best],
        "baselines": accuracies,
        "errors_against_baseline": _share(errors[MODEL], errors[best]),
    }


def _rare_class(tally: Tally, name: str) -> dict[str, Any]:
    actual, guessed, right = (tally["rare", name, what] for what in ("actual", "guessed", "right"))
    return {
        "count": actual,
        "missed": actual - right,
        "precision": _share(right, guessed),
        "recall": _share(right, actual),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def score_corpus(network: Network, samples: Samples, rules: Rules, most: int) -> dict[str, Any]:
    """Over all the samples, or a random `most` of them; and by scenario and by environment."""
    whole: Tally = Counter()
    groups: dict[str, dict[str, Tally]] = {"scenarios": defaultdict(Counter), "environments": defaultdict(Counter)}
    scored = 0
    for batch in samples.for_scoring(most):
        marks = mark(predict(network, batch, rules), len(batch.steps))
        whole.update(marks.total())
        scored += marks.counts.shape[1]
        for kind, codes, names in (
            ("scenarios", np.asarray(batch.scenarios), samples.scenarios),
            ("environments", batch.steps["environment"], ENVIRONMENTS),
        ):
            for code in np.unique(codes):
                groups[kind][names[code]].update(marks.total(codes == code))
    by_group = {kind: {name: summarize(group[name]) for name in sorted(group)} for kind, group in groups.items()}
    return {"samples": scored, **summarize(whole), **by_group}


def score_random_input(network: Network, engine: IsoEngine, matches: int) -> dict[str, Any]:
    """Fresh matches on test maps, in which every entity holds random keys."""
    tally: Tally = Counter()
    for number in range(matches):
        session = match_on_test_map(engine, number, "random input")
        session.run(RANDOM_MATCH_TICKS // 2)  # The scripted drivers bring the two sides together.
        first = session.tick
        play_at_random(session, RANDOM_MATCH_TICKS, np.random.default_rng(number))
        for marks in marked_record(network, session.record(), engine, first):
            tally.update(marks.total())
    return {"samples": matches * RANDOM_MATCH_TICKS, **summarize(tally)}


def score_human_play(network: Network, dataset: Dataset, engine: IsoEngine, most: int) -> dict[str, Any] | None:
    """The heroes that people steered in the test split, if there are any."""
    tally: Tally = Counter()
    scored, tokenizer = 0, Tokenizer(engine, recorded=dataset.spec)
    for record in _records_with_people(dataset):
        actions = record.tables["actions"]
        ticks = np.unique(actions["tick"][actions["driver"] == Driver.HUMAN])[: most - scored].tolist()
        for marks in marked_record(network, tokenizer.up_to_date(record), engine, 0, Driver.HUMAN, ticks[-1]):
            tally.update(marks.total())
        scored += len(ticks)
        if scored >= most:
            break
    return {"samples": scored, **summarize(tally)} if scored else None


def marked_record(
    network: Network,
    record: EpisodeRecord,
    engine: IsoEngine,
    first: int = 0,
    driver: int | None = None,
    last: int | None = None,
) -> Iterator[Marks]:
    tokenizer = Tokenizer(engine, network.shape.history)
    end = record.ticks if last is None else last + 1
    for start in range(first, end, SCORING_BATCH):
        stop = min(start + SCORING_BATCH, end)
        prediction, among = predict(network, tokenizer.batch(record, start, stop), engine.rules), None
        if driver is not None:
            actions, bodies = record.between("actions", start, stop), prediction.scene.bodies.now
            theirs = actions[actions["driver"] == driver]
            among = np.isin(*((rows["tick"].astype(np.int64) << 32) + rows["entity_id"] for rows in (bodies, theirs)))
        yield mark(prediction, stop - start, among)


def _records_with_people(dataset: Dataset) -> Iterator[EpisodeRecord]:
    human = Driver.HUMAN.name.lower()
    for shard in dataset.shards:
        if shard.summary.splits.get("test") and human in shard.table("actions", ["driver"])[0].unique().to_pylist():
            actions = shard.table("actions", ["episode_id", "driver"])
            is_human = actions["driver"].cast("string").to_numpy() == human
            episodes = map(shard.episode, np.unique(actions["episode_id"].to_numpy()[is_human]).tolist())
            yield from (episode.record() for episode in episodes if episode.split == "test")
