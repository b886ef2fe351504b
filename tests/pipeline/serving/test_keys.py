import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.engine_bridge.iso.codes import Button
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.pipeline.serving.seats import BUTTONS, KEYS, PATIENCE_TICKS, Keyboard

LETTERS = {"up": "n", "down": "s", "left": "w", "right": "e"}


def taken(keyboard, ticks=1, ready=BUTTONS):
    controls = [keyboard.take(ready) for _ in range(ticks)]
    return [(MOVES[control.move], Button(control.button).name.lower()) for control in controls]


def after(*changes):
    keyboard = Keyboard()
    for keys in changes:
        keyboard.hold(keys.split())
    return keyboard


@pytest.mark.parametrize(
    ("changes", "ticks"),
    [
        (["up", ""], [("n", "none"), ("none", "none")]),
        (["up", "up right"], [("ne", "none"), ("ne", "none")]),
        (["right", "right up", "right"], [("ne", "none"), ("e", "none")]),
        (["left", "", "right", ""], [("w", "none"), ("e", "none"), ("none", "none")]),
        (["attack", "", "skill_2", ""], [("none", "attack"), ("none", "skill_2"), ("none", "none")]),
    ],
)
def test_a_key_tapped_between_two_ticks_counts_for_one(changes, ticks):
    assert taken(after(*changes), len(ticks)) == ticks


def test_the_later_of_two_opposite_keys_wins_until_it_is_let_go():
    keyboard = after("left")
    taken(keyboard)
    keyboard.hold(["left", "right"])
    assert taken(keyboard, 2) == [("e", "none")] * 2
    keyboard.hold(["left"])
    assert taken(keyboard) == [("w", "none")]


def test_a_skill_tapped_while_the_hero_is_busy_starts_once_it_is_free_but_not_much_later():
    keyboard = after("skill_1", "")
    assert set(taken(keyboard, PATIENCE_TICKS, ready=())) == {("none", "none")}
    assert taken(keyboard, 2) == [("none", "skill_1"), ("none", "none")]
    keyboard = after("skill_1", "")
    taken(keyboard, PATIENCE_TICKS + 1, ready=())
    assert taken(keyboard) == [("none", "none")]


def test_where_presses_do_not_wait_a_tap_counts_once_and_at_once_even_over_a_held_attack():
    keyboard = Keyboard(presses_wait=False)
    for keys in (["attack"], ["attack", "skill_1"], ["attack"]):
        keyboard.hold(keys)
    assert [button for _, button in taken(keyboard, 4, ready=["attack"])] == ["attack", "skill_1", "attack", "attack"]


def test_a_held_skill_that_is_cooling_down_does_not_stop_a_held_attack():
    assert taken(after("attack", "attack skill_3"), 3, ready=["attack"]) == [("none", "attack")] * 3


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(KEYS), max_size=4), max_size=8))
def test_every_key_pressed_shows_in_some_tick_and_none_sticks(changes):
    ticks = taken(after(*map(" ".join, changes), ""), len(BUTTONS) + 1)
    letters = {letter for move, _ in ticks if move != "none" for letter in move}
    shown = {key for key, letter in LETTERS.items() if letter in letters} | {button for _, button in ticks}
    assert shown - {"none"} == {key for keys in changes for key in keys}
    assert ticks[-1] == ("none", "none")
