"""Checks of the camera."""

import numpy as np

from .comparing import first_other_frame, require_same, state_alone, up_to
from .trial import SEEDS, Trial, require


def frames(trial: Trial) -> None:
    """There is one RGB frame of the asked size for each tick, the same wherever filming starts."""
    record, (width, height) = trial.play(), trial.size
    for player in record.players:
        pixels, corner = next(iter(trial.camera.film(record, player, [0])))
        is_picture = isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.shape == (height, width, 3)
        require(is_picture, f"A frame must be uint8, shaped {(height, width, 3)}; this is {np.shape(pixels)}.")
        is_corner = len(corner) == 2 and all(isinstance(side, int | np.integer) for side in corner)
        require(is_corner, f"A frame's `camera` must be two whole numbers, not {corner!r}.")
        whole = trial.film(record, player, range(record.ticks + 1))
        for ticks in (range(record.ticks // 2, record.ticks + 1), range(1, record.ticks, 5)):
            other = first_other_frame([whole[tick] for tick in ticks], trial.film(record, player, ticks))
            fault = f"Player {player}'s frame {ticks[other or 0]} depends on which other ticks are filmed with it."
            require(other is None, fault)


def drawing(trial: Trial) -> None:
    """Filming leaves the simulation alone, so the state is the same with frames stored, on demand or off."""
    unfilmed = trial.anew()
    expected = [unfilmed.play(seed) for seed in SEEDS[:2]]
    filmed = trial.anew()
    for seed, plain in zip(SEEDS, expected, strict=False):
        for session in filmed.steps(seed):
            if trial.spec.abilities.draw_from_state and session.tick == trial.ticks // 2:
                filmed.stills(session.record())
        record = session.record()
        filmed.stills(record)
        require_same(plain, up_to(trial.spec, record, record.ticks), "Filming changes what is simulated")


def draw_from_state(trial: Trial) -> None:
    """A new camera draws each frame from that tick's state alone."""
    record = trial.play()
    ticks = (record.ticks, 0, record.ticks // 2)
    whole = {player: trial.film(record, player, range(record.ticks + 1)) for player in record.players}
    reader = trial.anew()
    for player in record.players:
        alone = [reader.film(state_alone(trial.spec, record, tick), player, [tick])[0] for tick in ticks]
        other = first_other_frame([whole[player][tick] for tick in ticks], alone)
        require(other is None, f"Player {player}'s frame {ticks[other or 0]} depends on more than that tick's state.")
