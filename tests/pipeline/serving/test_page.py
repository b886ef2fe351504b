"""The page in real browsers, against a real server that ticks by the clock."""

import re

import cv2
import numpy as np
import pytest

from isoloom.engine_bridge.iso.geometry import FOCUS_X, FOCUS_Y, to_plane
from support.firefox import find_firefox
from support.played_pages import NO_UDP, OTHER_ADDRESS, Player, has_own_network, served_to_browsers
from support.processes import wait_until_gone
from support.served import entity

MARKUP = "<img src=x onerror=f()>"
HEADINGS = {"a": (-1, 0), "d": (1, 0)}
SELF, ALLY, ENEMY, BOSS = (255, 216, 74), (79, 220, 110), (255, 71, 71), (255, 149, 38)


def place_of(player, hero):
    """In pixels, on the plane that the cameras pan over."""
    body = entity(player.state(), hero)
    return np.array(to_plane(body["x"], body["y"]))


def walk(player, hero, key, pixels=40):
    """In taps, each waited for, so that a slow machine does not overshoot. Returns how far it went."""
    start = place_of(player, hero)
    for _ in range(40):
        ack = player.state()["players"][hero]["ack"]
        player.page.keyboard.press(key, delay=70)
        player.wait_for(f"JSON.parse(spied.state).players[{hero}].ack >= {ack + 2}")
        if (place_of(player, hero) - start) @ HEADINGS[key] >= pixels:
            break
    return place_of(player, hero) - start


def scroll_between(before, after):
    greys = [np.float32(picture.mean(2)) for picture in (after, before)]
    return np.array(cv2.phaseCorrelate(*greys)[0])


def assert_the_view_follows(player, hero, key):
    before = player.picture()
    moved = walk(player, hero, key)
    assert before.shape == (480, 640, 3)
    assert moved @ HEADINGS[key] >= 40
    assert scroll_between(before, player.picture()) == pytest.approx(moved, abs=2)


def red_of_a_mage(picture, x, y):
    red, green, blue = picture[y - 56 : y, x - 16 : x + 16].astype(int).transpose(2, 0, 1)
    return np.count_nonzero((red > 90) & (red > 2.5 * green) & (red > 2 * blue))


def detail_of(picture):
    return np.abs(np.diff(picture, axis=1)).mean()


def sees_the_mage_in_a_new_place(knight, before):
    x, y = place_of(knight, 0) - place_of(knight, 1) + (FOCUS_X, FOCUS_Y - entity(knight.state(), 0)["z"])
    return red_of_a_mage(knight.picture(), x, y) > red_of_a_mage(before, x, y) + 100


def play_together(served):
    ada = served.player().join(served.url, "Ada", "mage")
    grace = served.player(NO_UDP).join(served.url, MARKUP, "knight")
    ada.page.wait_for_selector("#seats li:nth-child(2) .name")
    assert ada.page.locator("#seats .name").all_text_contents() == ["Ada", MARKUP]
    assert ada.page.locator("#parts b").all_text_contents() == ["engine", "scripted", "compositor"]
    ada.wait_for("[...document.querySelectorAll('#classes img')].filter((it) => it.naturalHeight > 40).length === 5")
    ada.page.click("#start")
    ada.wait_for_video("WebRTC H.264")
    grace.wait_for_video("WebSocket H.264")
    return ada, grace


def test_two_browsers_play_a_match_over_webrtc_and_over_the_fallback(tmp_path):
    with served_to_browsers(tmp_path) as served:
        ada, grace = play_together(served)
        assert_the_view_follows(grace, 1, "a")
        before = grace.picture()
        assert_the_view_follows(ada, 0, "d")
        # A companion may be standing in front of her at first.
        assert sees_the_mage_in_a_new_place(grace, before) or any(
            walk(ada, 0, "d", 14).any() and sees_the_mage_in_a_new_place(grace, before) for _ in range(4)
        )
        for player, way in ((ada, "WebRTC"), (grace, "WebSocket")):
            player.wait_for_video("key to screen")
            assert re.fullmatch(rf"\d+ fps · \d+ ms key to screen · {way} H.264", player.page.text_content("#overlay"))
        assert {SELF, ALLY, ENEMY, BOSS} <= set(map(tuple, ada.picture("#minimap").reshape(-1, 3).tolist()))

        grace.page.close()
        ada.page.keyboard.down("Tab")
        row = ada.page.wait_for_selector("#scores tr:has-text('Disconnected')").text_content()
        assert re.fullmatch(rf"{re.escape(MARKUP)}Knight\d+Disconnected", row)
        ada.page.keyboard.up("Tab")
        check_skills_sounds_and_lost_focus(ada)
        check_reconnecting(ada)

        workers = served.server.children(recursive=True)
        served.server.kill()
        assert workers
        wait_until_gone(workers)
        ada.page.wait_for_selector("#notice:has-text('No connection')")


def check_skills_sounds_and_lost_focus(player):
    page, tones = player.page, player.page.evaluate("spied.tones")
    page.keyboard.down("l")
    page.wait_for_selector("#skills .cooling:has-text('Ember field')")
    player.wait_for(f"spied.tones > {tones}")
    assert page.evaluate("spied.keys") == ["skill_3"]
    page.evaluate("dispatchEvent(new Event('blur'))")
    assert page.evaluate("spied.keys") == []
    page.keyboard.up("l")

    page.click("#mute")
    tones = page.evaluate("spied.tones")
    page.keyboard.down("j")
    page.wait_for_selector("#skills .cooling:has-text('Flame fan')")
    page.keyboard.up("j")
    assert (page.evaluate("spied.tones"), page.text_content("#mute")) == (tones, "Unmute")


def check_reconnecting(player):
    page = player.page

    def come_back_as_a_new_tab():
        page.add_init_script("sessionStorage.clear()")
        page.reload()

    ways = (lambda: page.evaluate("spied.sockets[0].close()"), page.reload, come_back_as_a_new_tab)
    for drops, drop in enumerate(ways, 1):
        drop()
        player.wait_for(f"spied.state && JSON.parse(spied.state).players[0].disconnects >= {drops}")
        player.wait_for_video("WebRTC H.264")
        assert player.page.text_content("#party .you .name") == "Ada"
        assert player.picture().std() > 10


@pytest.mark.slow
def test_plain_http_to_another_address_has_webrtc_and_falls_back_to_jpeg_when_udp_is_cut(tmp_path):
    if not has_own_network():
        pytest.skip("this needs a network namespace")
    with served_to_browsers(tmp_path, host="0.0.0.0") as served:
        served.run(f"ip address add {OTHER_ADDRESS}/32 dev lo")
        ada = served.player().join(re.sub("//[^:]+", f"//{OTHER_ADDRESS}", served.url), "Ada", "mage")
        assert "token=" in served.url
        assert not ada.page.evaluate("isSecureContext")
        ada.page.click("#start")
        ada.wait_for_video("WebRTC H.264")
        ada.picture()
        bound = [
            line.split()[3] for line in served.run("ss -Haunp").splitlines() if f"pid={served.server.pid}," in line
        ]
        assert [address.rpartition(":")[0] for address in bound] == [OTHER_ADDRESS]
        served.run("ip rule add pref 9 table local; ip rule del pref 0; ip rule add pref 1 ipproto udp blackhole")
        ada.wait_for_video("WebSocket JPEG")
        assert_the_view_follows(ada, 0, "d")


@pytest.mark.slow
def test_the_learned_world_is_played_and_a_key_puts_the_compositor_beside_it_and_away_again(tmp_path, pinned_models):
    with served_to_browsers(tmp_path, models=str(pinned_models)) as served:
        ada = served.player().join(served.url, "Ada", "mage")
        assert ada.page.locator("#parts b").all_text_contents() == ["learned"] * 3
        ada.page.click("#start")
        grace = served.player(NO_UDP).take_seat(served.url, "Grace")
        for player, way in ((ada, "WebRTC H.264"), (grace, "WebSocket H.264")):
            player.wait_for_video(way)
            assert player.page.is_visible("#compare-help") and not player.page.is_visible("#captions")
            alone = player.picture()
            player.page.keyboard.press("c")
            player.page.wait_for_selector("#captions")
            learned, drawn = np.hsplit(player.picture().astype(int), 2)
            assert drawn.shape == (480, 640, 3)
            # Models this small draw next to nothing, which tells the halves apart.
            assert detail_of(drawn) > 2 * detail_of(learned)
            player.page.keyboard.press("c")
            player.page.wait_for_selector("#captions", state="hidden")
            assert player.picture().shape == alone.shape


@pytest.mark.slow
def test_firefox_plays_beside_chromium_and_gets_its_hero_back_in_a_new_tab(tmp_path):
    if not (find_firefox() and has_own_network()):
        pytest.skip("this needs firefox-esr and a network namespace")
    with served_to_browsers(tmp_path) as served, served.firefox() as firefox:
        ada = Player(firefox.new_tab(served.url))
        for target in ("#classes label:has([value=mage])", "#name"):
            ada.page.click(target)
        for key in (*"ada", "Enter"):
            ada.page.keyboard.press(key)
        ada.page.click("#start")
        assert_the_view_follows(ada, 0, "d")
        assert red_of_a_mage(ada.picture(), FOCUS_X, FOCUS_Y - entity(ada.state(), 0)["z"]) > 100
        ada.wait_for("overlay.textContent.includes('key to screen')")
        assert ada.page.evaluate("spied.faults") == []
        ada.page.close()

        ada = Player(firefox.new_tab(served.url))
        assert ada.picture().std() > 10
        assert ada.page.evaluate("party.querySelector('.you .name').textContent") == "ada"
        grace = served.player().take_seat(served.url, "Grace")
        ada.wait_for("party.textContent.includes('Grace')")
        for key in ("Escape", "Enter"):
            ada.page.keyboard.press(key)
        grace.page.wait_for_selector("#party li:has-text('ada'):has-text('Left')")
        assert ada.page.evaluate("spied.faults") == []


@pytest.mark.slow
def test_a_player_changes_class_in_the_lobby_sees_the_match_end_plays_again_and_leaves(tmp_path):
    with served_to_browsers(tmp_path, minutes=0.01, video=False) as served:
        ada = served.player().join(served.url, "Ada", "mage")
        ada.page.click("#classes label:has([value=archer])")
        ada.page.wait_for_selector("#seats .you:has-text('Archer')")
        ada.page.reload()
        ada.page.click("#start")
        ada.page.wait_for_selector("#verdict:has-text('Time is up')")
        assert ada.page.locator("#scores .you td").all_text_contents()[:2] == ["Ada", "Archer"]
        ada.page.click("#again")
        assert ada.page.wait_for_selector("#seats .you .name").text_content() == "Ada"
        ada.page.click("#leave")
        ada.page.fill("#name", "   ")
        ada.page.click("#enter")
        assert "name" in ada.page.wait_for_selector("#notice").text_content()
