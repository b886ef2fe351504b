import numpy as np
import pytest

from isoloom.engine_bridge.iso.geometry import STEP_X, STEP_Y
from isoloom.pipeline.policies.iso.observation import OBSERVATION, decode_actions, encode_actions, sense
from support.arenas import arena

ROOM = ["..........", "..#.......", "..#..^^...", "..#..^^...", "....~.....", ".....##...", *[".........."] * 4]


def sensed_in_mirror(flip_x, flip_y, swap):
    """The same scene in a mirrored room, and the move that heads for the hero there."""
    text = np.array([list(row) for row in ROOM])[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
    session = arena(["".join(row) for row in (text.T if swap else text)])

    def mirrored(x, y, far):
        point = (far - x if flip_x else x, far - y if flip_y else y)
        return point[::-1] if swap else point

    direction = list(zip(STEP_X, STEP_Y, strict=True)).index(mirrored(1, 0, 0))
    session.spawn("mage", *mirrored(500, 301, 640))
    slot = session.slot_of(session.spawn("ogre", *mirrored(229, 155, 640), direction))
    return sense(session.state, session.rules, session.map.cells, np.array([slot])), 1 + direction


@pytest.mark.parametrize("mirror", range(8))
def test_a_mirrored_scene_is_sensed_alike_and_its_actions_are_mirrored_back(mirror):
    plain, move = sensed_in_mirror(0, 0, 0)
    other, other_move = sensed_in_mirror(mirror & 1, mirror & 2, mirror & 4)
    assert plain.features.view(OBSERVATION)["cell_heights"].any()
    np.testing.assert_allclose(other.features, plain.features, atol=1e-6)
    action = encode_actions(np.array([move]), np.array([2]), plain.mirrors)
    assert [part.tolist() for part in decode_actions(action, other.mirrors)] == [[other_move], [2]]
