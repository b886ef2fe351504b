"""What a frame shows, on small scenes set by hand."""

from itertools import combinations

import numpy as np
import pytest

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.art.sheets import read_pack
from isoloom.engine_bridge.iso.codes import Anim
from isoloom.engine_bridge.iso.declaration import MOVES
from isoloom.engine_bridge.iso.looks import LOOKS
from isoloom.engine_bridge.iso.rulebook import SKILLS, build_rules
from isoloom.engine_bridge.iso.state import FADE_TICKS, PORTAL_LOOP_TICKS, PORTAL_OPENING_TICKS

CHEST = np.s_[244:256, 316:324]


@pytest.mark.parametrize("across", [0, -630, 634])
def test_a_sprite_is_blended_as_a_plain_loop_would_blend_it(scene, across):
    expected, sheets = scene.draw(), read_pack(default_art())
    for sheet in (sheets["decal/portal"], sheets["effect/portal"]):
        frame = sheet.animations["loop"][0]
        first = sheet.run_counts[:frame].sum()
        colours = iter(sheet.palette[sheet.pixels[sheet.runs[:first, 2].sum() :]].astype(int))
        for row, column, length in sheet.runs[first : first + sheet.run_counts[frame]].tolist():
            for x, colour in zip(range(column, column + length), colours, strict=False):
                if 0 <= (x := 320 + across // 2 + x) < 640:
                    below = expected[280 + row, x]
                    below[:] = np.minimum(colour[:3] + below * (256 - colour[3]) // 256, 255)
    assert np.array_equal(
        scene.draw(scene.effect("portal", across // 2, -across // 2, age=PORTAL_OPENING_TICKS)), expected
    )


def test_the_nearer_figure_covers_the_farther_in_any_row_order(scene):
    near, far = scene.figure("knight"), scene.figure("ogre", -20, -20)
    assert scene.changed(far)[CHEST].all()
    assert np.array_equal(scene.draw(near, far), scene.draw(far, near))
    assert np.array_equal(scene.draw(near, far)[CHEST], scene.draw(near)[CHEST])


def test_the_living_walk_over_corpses(scene):
    walker, corpse = scene.figure("mage"), scene.figure("ogre", 20, 20, hp=0, anim_mode=Anim.DEATH, anim_phase=23)
    hem = np.s_[268:278, 316:324]
    assert scene.changed(corpse)[hem].all()
    assert np.array_equal(scene.draw(walker, corpse)[hem], scene.draw(walker)[hem])


def test_a_hero_covers_a_tree_behind_it_and_shows_dimly_through_one_in_front(scene):
    hero = scene.figure("mage")
    lawn, in_the_open = scene.draw()[CHEST], scene.draw(hero)[CHEST]
    scene.cells["prop"][14, 14] = LOOKS.index("meadow/oak")
    assert (scene.draw()[CHEST] != lawn).any(-1).mean() > 0.5
    assert np.array_equal(scene.draw(hero)[CHEST], in_the_open)
    scene.cells["prop"][16, 16] = LOOKS.index("meadow/oak")
    tree = scene.draw()[CHEST]
    assert np.abs(scene.draw(hero)[CHEST] - (3 * in_the_open + 5 * tree) / 8).max() < 6


def test_a_cliff_hides_the_legs_and_the_effects_behind_it(scene):
    hero, pool, legs = scene.figure("mage"), scene.effect("lava_pool", age=20), np.s_[273:279, 316:324]
    in_the_open = scene.draw(hero)
    assert scene.changed(pool)[legs].all()
    scene.cells["floor"][16:, 16:] = scene.cells["floor"][15, 16:] = scene.cells["floor"][16:, 15] = 2
    assert (scene.draw(hero)[legs] != in_the_open[legs]).any(-1).all()
    assert np.array_equal(scene.draw(hero)[CHEST], in_the_open[CHEST])
    assert not scene.changed(pool)[284:].any()


def test_a_level_stands_24_pixels_up_on_a_face_of_rock_and_its_shade_falls_below(scene):
    flat = scene.draw()
    scene.cells["floor"][:16] = 2
    column = scene.draw()[:, 304]
    is_rock = column[:, 0] > column[:, 1]
    # The cliff's foot crosses this column 8 pixels below the focus.
    assert is_rock[272:287].all()
    assert not is_rock[:262].any() and not is_rock[289:].any()
    assert column[289:296].sum() < 0.85 * flat[289:296, 304].sum()


@pytest.mark.parametrize("uphill", ["ne", "se", "sw", "nw"])
def test_a_ramp_leaves_no_hole_between_the_levels(scene, uphill):
    high = {"ne": np.s_[:15], "se": np.s_[:, 16:], "sw": np.s_[16:], "nw": np.s_[:, :15]}[uphill]
    scene.cells["floor"][high] = 2
    scene.cells["floor"][15, 15], scene.cells["ramp"][15, 15] = 1, MOVES.index(uphill)
    assert scene.draw()[200:360, 240:400].max(-1).min() > 0


def test_height_lifts_a_figure_and_not_the_camera(scene):
    low = np.nonzero(scene.changed(scene.figure("ogre")))[0].min()
    scene.cells["floor"] = 4
    assert np.nonzero(scene.changed(scene.figure("ogre", z=48)))[0].min() == low - 48


def test_a_figure_casts_a_shadow(scene):
    beside_feet = np.s_[279:282, 330:333]
    assert (scene.draw(scene.figure("scout"))[beside_feet] < scene.draw()[beside_feet]).all()


@pytest.mark.parametrize(
    "field", [{"hp": 4}, {"stun": 9}, {"slow": 9}, {"damage": 1}, {"slot": 0}, {"slot": 1}, {"team": 1}], ids=str
)
def test_health_status_side_and_whose_hero_it_is_all_show(scene, field):
    assert (scene.draw(scene.figure("archer", **field)) != scene.draw(scene.figure("archer"))).any(-1).sum() > 15


def test_a_health_bar_is_as_long_as_the_share_of_health(scene):
    def length(hp):
        return (scene.draw(scene.figure("gnawer", team=1, hp=hp, max_hp=120)) == (240, 56, 48)).all(-1).sum()

    assert [length(hp) for hp in (0, 1, 30, 60, 120, 500)] == [0, 1, 6, 12, 24, 24]


def test_every_skill_shows_throughout_its_life_and_like_no_other(scene):
    bare, looks = scene.draw()[140:360, 180:460], {}
    for skill, row in zip(SKILLS[2:], build_rules().skills[2:], strict=True):
        for age in (0, row["lifetime"] - 1, 900, row["lifetime"] // 2):
            looks[skill] = scene.draw(scene.effect(skill, age=age))[140:360, 180:460]
            assert (looks[skill] != bare).any(-1).sum() > 20, (skill, age)
    for (first, one), (second, other) in combinations(looks.items(), 2):
        either = ((one != bare) | (other != bare)).any(-1)
        assert (np.abs(one - other).max(-1)[either] > 24).mean() > 0.25, (first, second)


def test_every_stopped_shot_bursts(scene):
    for code in np.flatnonzero(build_rules().skills["speed"]):
        flying, first, last = (scene.changed(scene.effect(SKILLS[code], fade=fade)) for fade in (0, 1, FADE_TICKS))
        assert first.any() and (first != flying).any()
        assert np.ptp(np.nonzero(last)[1]) > np.ptp(np.nonzero(first)[1])


def test_the_portal_grows_and_then_loops(scene):
    sizes = [scene.changed(scene.effect("portal", age=age)).sum() for age in (0, 15, 30, PORTAL_OPENING_TICKS)]
    assert sizes == sorted(set(sizes))
    first, later, again = (
        scene.draw(scene.effect("portal", age=PORTAL_OPENING_TICKS + age)) for age in (0, 6, PORTAL_LOOP_TICKS)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, later)
