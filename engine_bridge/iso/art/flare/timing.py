"""Fits Flare's animations to the game's phases, which the rules fix."""

from ...geometry import TICK_RATE
from ..folder.families import PHASES, spread
from .animations import Animation


def timeline(mode: str, animation: Animation) -> list[int]:
    """The frame to show in each of the mode's phases."""
    frames, phases = list(range(animation.frames)), PHASES[mode]
    if mode in ("attack", "cast") and len(frames) > 1:
        # A skill takes effect a third of the way through. Flare's do on the active frame, by default the middle one.
        active = animation.active_frame if 0 < animation.active_frame < len(frames) else len(frames) // 2
        return spread(frames[:active], phases // 3) + spread(frames[active:], phases - phases // 3)
    if mode == "death":
        falling = min(max(round(animation.milliseconds * TICK_RATE / 1000), 1), phases)
        return spread(frames, falling) + frames[-1:] * (phases - falling)
    return spread(frames + frames[-2:0:-1] if animation.back_and_forth else frames, phases)
