"""Marks one step's decisions against the labels, sample by sample, so that any group of samples can be summed."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .....engine_bridge.iso.codes import Anim, Branch, Impact
from .....engine_bridge.iso.state import OUTCOMES
from .....engine_bridge.tokens.layout import Arrays, columns_of
from ..deciding import Prediction
from ..examples import KNOWN_AT_DEATH
from ..scene import Numbers, Scene, steps_of
from .baselines import BASELINES, CLOCKS

Key: TypeAlias = tuple[str, str, str]
Tally: TypeAlias = Counter[Key]
MODEL = "model"

_HINDERED = (
    *(Branch.SLIDE_X, Branch.SLIDE_Y, Branch.VEER_LEFT, Branch.VEER_RIGHT),
    *(Branch.BLOCKED_WALL, Branch.BLOCKED_BODY, Branch.DASH_BLOCKED, Branch.KNOCKBACK_BLOCKED),
)
_RARE_BRANCHES = (*_HINDERED, Branch.DASH, Branch.KNOCKBACK)
_IS_HINDERED = np.isin(np.arange(len(Branch)), _HINDERED)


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
