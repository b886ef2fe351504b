"""A slip in a call to the scenario API gets a message in our own words, never one of Python's."""

import inspect

import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.scenarios import Spot, scenario, turned
from isoloom.scenarios.failures import Rejected, ScenarioError
from support.small_datasets import run_cli
from support.staging import on_stage, write_source

WRONG = (
    "text",
    2.5,
    -1,
    True,
    None,
    ["text"],
    [[1]],
    {"text": 1},
    object(),
    lambda one, two: 0,
    np.zeros(2),
    float("nan"),
)
NOT_FOR_AUTHORS = {"after_warm_up", "editing", "play_on", "random_change"}


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (
            lambda stage, hero: hero.set(slw=60),
            r"set has no argument 'slw'\. Did you mean 'slow'\? Call it as set\(\*, hp=",
        ),
        (
            lambda stage, hero: hero.set(60),
            r"set was given too many arguments without a name\. Call it as set\(\*, hp=",
        ),
        (lambda stage, hero: hero.set(slow="long"), r"slow of the mage is 'long'; give a whole number from 0 to 250"),
        (lambda stage, hero: hero.set(knockback=3), "takes ticks and a direction"),
        (lambda stage, hero: stage.spawn("grave_warden").set(stun=3), "is steadfast"),
        (lambda stage, hero: stage.what_if(stage.tick, hero), "what_if is called too early"),
        (lambda stage, hero: stage.what_if(0, hero, move="n"), "what_if is called too early"),
        (lambda stage, hero: (stage.run(1), stage.what_if(stage.tick + 5, hero)), "what_if is called too early"),
        (lambda stage, hero: stage.visibility(hero, stage.spawn("ogre")), "entity 4 is no player"),
        (lambda stage, hero: hero.walk_to(), r"walk_to needs 'place'\. Call it as walk_to\(place\)"),
        (lambda stage, hero: hero.hold("n", direction="s"), "hold was given 'direction' twice"),
        (lambda stage, hero: hero.drive(lambda: None), "drive takes a function such as `lambda actor: ...`"),
        (lambda stage, hero: stage.spot_on_cliff_edge(below="no"), "below is 'no'; give True or False"),
        (lambda stage, hero: stage.run(second=1), "Did you mean 'seconds'"),
        (lambda stage, hero: stage.spawn_hero(health=1), r"has no argument 'health'.* hp=None"),
        (lambda stage, hero: stage.moment(0).seen_by(players=2), r"Call it as seen_by\(count\)"),
        (lambda stage, hero: Spot(1, z=2), r"Spot has no argument 'z'\. Call it as Spot\(x, y, facing=None"),
        (lambda stage, hero: (lambda: 0)(1), r"TypeError: .*<lambda>\(\) takes 0"),
    ],
)
def test_a_wrong_call_is_told_what_the_function_takes(slip, message):
    with pytest.raises(ScenarioError, match=message):
        on_stage(lambda stage: slip(stage, stage.spawn_hero("mage")))


def test_a_wrong_option_of_the_decorator_is_named_with_its_line(tmp_path):
    text = "from isoloom.scenarios import scenario\n@scenario(view=2)\ndef mine(stage): ...\n"
    said = run_cli("scenario", "check", write_source(tmp_path / "mine.py", text), status=2).stderr
    assert "line 2: scenario has no argument 'view'. Did you mean 'views'?" in said


def calls_with_one_wrong_value(function, right):
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    needed = {each.name: right[each.name] for each in named if each.default is each.empty}
    for value in WRONG:
        for each in parameters:
            if each.kind == each.VAR_POSITIONAL:
                yield (value,), {}
            elif each.kind == each.VAR_KEYWORD:
                yield from (((), needed | {name: value}) for name in ("hp", "move", "amount"))
            elif each in named:
                yield (), needed | {each.name: value}


def test_no_value_of_a_wrong_type_gives_one_of_pythons_own_errors():
    def act(stage):
        hero, raw = stage.spawn_hero("mage"), set()
        hero.cast()
        cast = stage.run_until("cast")
        right = dict.fromkeys(("place", "target", "other", "entity", "who", "player", "subjects"), hero)
        right |= dict.fromkeys(("tick", "start", "count", "cells", "eighths", "entity_id"), 0)
        right |= {"kind": "gnawer", "direction": "n", "environment": "meadow", "text": "A..", "table": "events"}
        right |= {"event": cast, "what": "cast", "policy": print, "cause": "none", "condition": True, "actions": None}
        right |= {"x": 0, "y": 0}
        fresh = lambda: type(stage)(stage.engine, stage._scenario, stage._request, 1)  # noqa: E731
        owners = [lambda: stage, fresh, lambda: hero, lambda: hero.position, lambda: cast]
        found = [(owner, name) for owner in owners for name, _ in inspect.getmembers(type(owner()), inspect.isfunction)]
        getters = [
            lambda owner=owner, name=name: getattr(owner(), name)
            for owner, name in found
            if not name.startswith("_") and name not in NOT_FOR_AUTHORS
        ]
        for get in (*getters, lambda: Spot, lambda: turned, lambda: scenario):
            for arguments, keywords in calls_with_one_wrong_value(get(), right):
                stage._ticks_left = 5
                try:
                    result = get()(*arguments, **keywords)
                    if get() is scenario:
                        result(act)
                except (InputError, Rejected):
                    pass
                except Exception as error:
                    if "unexpected keyword" not in str(error):
                        raw.add(f"{get().__name__}{arguments} {keywords}: {error!r}")
        found_raw.extend(sorted(raw))
        raise InputError("Done.")

    found_raw = []
    with pytest.raises(ScenarioError, match="Done"):
        on_stage(act)
    assert not found_raw, "\n".join(found_raw)
