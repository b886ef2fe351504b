"""Chooses the animation mode and phase that go with a step."""

from ...compilation import Record, subkernel
from ..codes import ANIM_PHASES, Anim, Branch, Button
from ..rulebook import Rules
from ..state import EMPTY
from ..update import stepped_clock

PHASES_PER_CLOCK = ANIM_PHASES[Anim.ATTACK] // 3
LAST_HIT_PHASE = ANIM_PHASES[Anim.HIT] - 1
LAST_DEATH_PHASE = ANIM_PHASES[Anim.DEATH] - 1


@subkernel
def animate_corpse(entity: Record, outcome: Record) -> None:
    outcome.anim_mode = Anim.DEATH
    outcome.anim_phase = min(entity.anim_phase + 1, LAST_DEATH_PHASE)


@subkernel
def animate(entity: Record, outcome: Record, rules: Rules) -> None:
    was_flinching = entity.anim_mode == Anim.HIT
    if entity.stun > 0 or entity.knockback > 0:
        outcome.anim_mode = Anim.HIT
        outcome.anim_phase = min(entity.anim_phase + 1, LAST_HIT_PHASE) if was_flinching else 0
    elif outcome.started != Button.NONE:
        outcome.anim_mode = Anim.ATTACK if outcome.started == Button.ATTACK else Anim.CAST
    elif entity.skill != EMPTY and stepped_clock(entity.recovery, outcome.recovery, 0) > 0:
        outcome.anim_mode = Anim.ATTACK if entity.skill == rules.kinds[entity.kind].skills[1] else Anim.CAST
        outcome.anim_phase = _skill_phase(entity, outcome, rules.skills[entity.skill])
    elif entity.damage > 0 or (was_flinching and entity.anim_phase < LAST_HIT_PHASE):
        outcome.anim_mode = Anim.HIT
        outcome.anim_phase = 0 if entity.damage > 0 else entity.anim_phase + 1
    else:
        is_still = outcome.branch == Branch.IDLE or outcome.branch == Branch.ROOTED
        outcome.anim_mode = Anim.IDLE if is_still else Anim.WALK
        if outcome.anim_mode == entity.anim_mode:
            outcome.anim_phase = (entity.anim_phase + 1) % ANIM_PHASES[entity.anim_mode]


@subkernel
def _skill_phase(entity: Record, outcome: Record, skill: Record) -> int:
    """Each clock spans a third of the animation, however long it runs."""
    third, left, full = 0, stepped_clock(entity.windup, outcome.windup, 0), skill.windup
    if left == 0:
        third, left, full = 1, stepped_clock(entity.active, outcome.active, 0), skill.active
    if left == 0:
        third, left, full = 2, stepped_clock(entity.recovery, outcome.recovery, 0), skill.recovery
    return third * PHASES_PER_CLOCK + int(max(full - left, 0) * PHASES_PER_CLOCK // full)
