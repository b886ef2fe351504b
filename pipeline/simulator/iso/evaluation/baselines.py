"""Guesses that need no learning. A head is worth something only where it beats them all."""

from collections.abc import Callable

import numpy as np

from .....engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, Button, ClockStep
from .....engine_bridge.iso.geometry import CELL
from .....engine_bridge.tokens.layout import Arrays
from ..scene import Numbers, Scene, steps_of

CLOCKS = ("windup", "active", "recovery")
_AMOUNTS = ("damage", "heal", "stun", "slow", "knock")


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
