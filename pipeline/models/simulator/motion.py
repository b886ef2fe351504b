"""What a body was told to do, and what a movement branch means. Neither looks at walls or other bodies."""

import numpy as np

from ....engine_bridge.compilation import kernel
from ....engine_bridge.iso.codes import Branch
from ....engine_bridge.iso.kinematics import displacement
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.records import Rows
from .scene import Numbers


def course(bodies: Rows, rules: Rules) -> tuple[Numbers, Numbers]:
    """The direction in which each body is thrown, dashes or is steered, and the branch that goes that way."""
    is_thrown, is_dashing = bodies["knockback"] > 0, rules.skills["dash"][bodies["skill"]] > 0
    steered = np.where((bodies["move"] > 0) & ~is_dashing, bodies["move"] - 1, bodies["facing"])
    branch = np.where(is_thrown, Branch.KNOCKBACK.value, np.where(is_dashing, Branch.DASH.value, Branch.WALK.value))
    return np.where(is_thrown, bodies["knock_direction"], steered), branch


def steps_of(bodies: Rows, branches: Numbers, rules: Rules) -> Numbers:
    """[bodies, 2]: the displacement that each of these branches stands for."""
    steps = np.zeros((len(bodies), 2), np.int64)
    _fill_steps(np.ascontiguousarray(bodies), branches.astype(np.int64), rules, steps)
    return steps


@kernel
def _fill_steps(bodies: Rows, branches: Numbers, rules: Rules, steps: Numbers) -> None:
    for row in range(len(bodies)):
        steps[row, 0], steps[row, 1] = displacement(branches[row], bodies[row], bodies[row].move, rules)
