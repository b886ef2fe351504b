"""Tabs that close, crash, reload and double up, and what else befalls players. One server and browser serve all."""

import contextlib
import json

import duckdb
import pytest

from support.played_pages import served_to_browsers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("mishaps") / "data"


@pytest.fixture(scope="module")
def server(data):
    with served_to_browsers(data.parent, video=False, record=str(data)) as served:
        yield served


@pytest.fixture
def served(server):
    yield server
    server.close_pages()
    server.end_matches()
    onlooker = server.player().open(server.url)
    onlooker.page.wait_for_selector("#enter")
    onlooker.wait_for("spied.matches === 0")
    server.close_pages()


def playing(served, name="Ada", hero_class="mage"):
    player = served.player().join(served.url, name, hero_class)
    player.page.click("#start")
    player.wait_for("spied.state")
    return player


def crash(page):
    with page.expect_event("crash"), contextlib.suppress(Exception):
        page.goto("chrome://crash")


def ticks_pass(player, ticks):
    player.wait_for(f"JSON.parse(spied.state).tick >= {player.state()['tick'] + ticks}")


def in_the_lobby(player):
    """Found and read in one step, since the seats are drawn anew when another player comes."""
    read = "() => { const seat = document.querySelector('#seats .you'); return seat?.offsetParent && seat.innerText }"
    return player.page.wait_for_function(read).json_value().split()


def notice(player, words):
    player.page.wait_for_selector(f"#notice:has-text('{words}')")


@pytest.mark.parametrize("end", [crash, lambda page: page.close()], ids=["crash", "close"])
def test_the_link_gives_the_hero_back_after_its_tab_has_gone(served, end):
    ada = playing(served, "Ada", "archer")
    for drops in (1, 2):
        end(ada.page)
        ada = ada.new_tab().open(served.url)
        assert ada.hero() == ("Ada", "Archer")
        assert ada.state()["players"][0]["disconnects"] == drops


def test_a_new_tab_leaves_a_live_hero_alone_and_takes_it_up_once_the_server_misses_it(served):
    ada = playing(served)
    unused, used = (ada.new_tab().open(served.url) for _ in range(2))
    unused.page.wait_for_selector("#running .you:has-text('Ada')")
    used.page.fill("#name", "Grace")
    ticks_pass(ada, 5)
    assert ada.page.is_hidden("#notice") and unused.page.is_visible("#enter")
    ada.page.close()
    assert unused.hero() == ("Ada", "Mage")
    assert used.page.is_visible("#enter")


def test_two_tabs_keep_their_own_heroes_through_a_reload_a_new_match_and_being_closed(served):
    heroes = [("Ada", "Mage"), ("Grace", "Knight")]
    first = served.player().join(served.url, "Ada", "mage")
    tabs = [first, first.new_tab().join(served.url, "Grace", "knight")]
    first.page.click("#start")
    assert [tab.hero() for tab in tabs] == heroes
    first.page.reload()
    assert [tab.hero() for tab in tabs] == heroes
    served.end_matches()
    for tab in tabs:
        tab.page.click("#again")
    assert [tuple(in_the_lobby(tab)) for tab in tabs] == heroes
    first.page.click("#start")
    assert [tab.hero() for tab in tabs] == heroes
    for tab in tabs:
        tab.page.close()
    assert sorted(first.new_tab().open(served.url).hero() for _ in tabs) == heroes


def test_a_state_from_just_before_a_player_came_back_does_not_call_them_disconnected(served):
    ada = playing(served)
    ada.page.add_init_script(
        "const parse = JSON.parse;"
        "JSON.parse = (text) => parse(text, (key, value) => (key === 'connected' ? false : value));"
    )
    ada.page.reload()
    assert ada.hero() == ("Ada", "Mage")


def test_a_duplicated_tab_has_the_hero_and_the_first_can_take_it_back(served):
    ada = playing(served)
    copy = ada.new_tab()
    copy.page.add_init_script(f"Object.assign(sessionStorage, {ada.page.evaluate('JSON.stringify(sessionStorage)')})")
    assert copy.open(served.url).hero() == ("Ada", "Mage")
    ada.page.wait_for_selector("#running button:text('Play here')")
    notice(ada, "another tab")
    ada.page.click("#running button:text('Play here')")
    assert ada.hero() == ("Ada", "Mage") and ada.page.is_hidden("#notice")
    notice(copy, "another tab")


def test_two_players_who_press_start_together_see_no_error(served):
    ada, grace = (served.player().join(served.url, name, "mage") for name in ("Ada", "Grace"))
    ada.page.click("#start")
    grace.wait_for("spied.state")
    grace.page.dispatch_event("#start", "click")
    grace.wait_for("spied.error === 'not_now'")
    assert grace.page.is_hidden("#notice") and grace.hero() == ("Grace", "Mage")


def test_a_result_outlasts_a_reload_and_a_double_click_on_play_again_keeps_the_class(served):
    page = (ada := playing(served, "Ada", "archer")).page
    served.end_matches()
    page.wait_for_selector("#again")
    result = page.inner_text("#scoreboard")
    page.reload()
    page.wait_for_selector("#again")
    assert page.inner_text("#scoreboard") == result and page.text_content("#scores .you .name") == "Ada"
    page.click("#again")
    assert in_the_lobby(ada) == ["Ada", "Archer"]
    page.hover("#classes label:has([value=knight])")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.is_checked("[value=archer]")
    page.dblclick("#classes label:has([value=knight])")
    page.wait_for_selector("#seats .you:has-text('Knight')")


def test_names_with_wide_spaces_and_new_emoji_are_accepted_and_a_bad_one_is_explained(served):
    name = "山田\u3000太郎\xa0\U0001fae8\U0001fae9"
    page = (ada := served.player().join(served.url, name, "mage")).page
    assert page.text_content("#seats .you .name") == name
    page.click("#leave")
    page.fill("#name", "\u202eadA")
    page.click("#enter")
    notice(ada, "The name has U+202E")


def test_a_join_while_the_server_is_down_says_so_and_happens_when_it_is_back(served):
    ada = served.player().open(served.url)
    ada.page.fill("#name", "Ada")
    with served.stopped():
        notice(ada, "No connection")
        ada.page.click("#enter")
        assert "You will join as soon as it answers" in ada.page.inner_text("#notice")
    assert in_the_lobby(ada) == ["Ada", "Archer"] and ada.page.is_hidden("#notice")


def test_a_server_with_no_video_says_so_and_is_asked_for_none(served):
    ada = playing(served)
    ticks_pass(ada, 30)
    assert ada.page.inner_text("#stage").count("without --no-video") == 1
    assert ada.page.text_content("#overlay") == "" and ada.page.evaluate("spied.sockets.length") == 1
    assert ada.page.locator("#parts b").all_text_contents() == ["engine", "scripted", "none"]


@pytest.mark.parametrize("size", [(1280, 600), (390, 700)])
def test_start_is_in_sight_in_a_small_window(served, size):
    page = served.player(size=size).join(served.url, "Ada", "mage").page
    page.evaluate("document.querySelector('main').scrollTo(0, 0)")
    box = page.locator("#start").bounding_box()
    for y in (box["y"] + 1, box["y"] + box["height"] - 1):
        assert page.evaluate("([x, y]) => document.elementFromPoint(x, y)?.id", [box["x"] + 20, y]) == "start"


def test_the_keyboard_alone_joins_and_leaves_and_no_key_of_the_game_leaves_by_accident(served):
    ada = playing(served)
    keyboard = (grace := served.player().open(served.url)).page.keyboard
    grace.page.wait_for_selector("#running button")
    keyboard.type("Grace")
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    grace.wait_for("spied.state")
    for key in ("Escape", "Space", "Enter"):
        keyboard.press(key)
    grace.wait_for("JSON.parse(spied.state).players[1].ack === 2")
    for key in ("Escape", "Shift+Tab", "Enter", "Tab", "Enter"):
        keyboard.press(key)
    assert grace.page.text_content("#mute") == "Unmute" and grace.page.is_visible("#enter")
    ada.page.keyboard.down("Tab")
    assert ada.page.wait_for_selector("#scores tr:has-text('Left') .name").text_content() == "Grace"


def test_a_late_player_takes_a_companions_seat_and_the_recording_has_who_pressed_what_and_when(served, data):
    ada = playing(served, "Early")
    ticks_pass(ada, 10)
    companion = ada.state()["players"][1]
    late = served.player().take_seat(served.url, "Late")
    assert late.hero() == ("Late", companion["class"].title())
    late.page.keyboard.down("j")
    late.page.wait_for_selector("#skills .cooling")
    late.page.keyboard.up("j")
    late.page.keyboard.press("j")
    late.wait_for("JSON.parse(spied.state).players[1].ack === 4")
    tapped_by = late.state()["tick"]
    ticks_pass(late, 30)
    late.page.click("#leave")
    ada.page.keyboard.down("Tab")
    assert ada.page.wait_for_selector("#scores tr:has-text('Left') .name").text_content() == "Late"
    joined_at = ada.state()["players"][1]["joined_at"]
    with served.stopped():
        seats = f"SELECT episode_id, start_tick, measurements FROM '{data}/moments/*.parquet' WHERE subjects = [1]"
        seats = [(episode, start, json.loads(score)) for episode, start, score in duckdb.sql(seats).fetchall()]
        (match,) = (episode for episode, _, score in seats if score["name"] == "Late")
        held = [(start, score["name"], score["left"]) for episode, start, score in seats if episode == match]
        assert held == [(0, companion["name"], False), (joined_at, "Late", True)]
        steered = f"""
            SELECT min(tick), max(tick) FILTER (button != 'none') FROM '{data}/actions/*.parquet'
            WHERE episode_id = {match} AND entity_id = 1 AND driver = 'human'
        """
        ((first, last_press),) = duckdb.sql(steered).fetchall()
        assert 10 <= first == joined_at <= last_press < tapped_by
