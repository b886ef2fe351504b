"""The scenario through which `isoloom mine` searches, and records what it found."""

from collections.abc import Callable
from typing import Any

from isoloom.engine_bridge.iso.rulebook import BOSSES
from isoloom.scenarios import Moments, Spot, Stage, scenario, turned


@scenario()
def provocation(stage: Stage, cases: Any = ()) -> Moments:
    """A hero plays a set sequence of keys among monsters, in a setting that troubled a model.

    Each episode takes one case, on any map and in any direction, with everyone a little out of place. A case has:
    `setting`; `hero`; `monsters`, each a kind, cells ahead, cells aside, and `fight`, `crowd` or `stand`; and `keys`,
    each eighths of a turn from the setting's direction (-1 for no move), a button, and ticks.
    """
    case = stage.random.choice(cases)
    finders: dict[str, Callable[[], Spot]] = {
        "open": lambda: stage.spot_in_open(room=1),
        "wall": lambda: stage.spot_facing_wall(cells=stage.random.uniform(0.55, 1.5)),
        "corner": stage.spot_in_corner,
        "gap": stage.spot_at_gap,
        "cliff": stage.spot_on_cliff_edge,
    }
    spot = finders[case["setting"]]()
    stage.bystanders(0)
    player = stage.spawn_hero(case["hero"], at=spot.ahead(0, stage.random.uniform(-0.2, 0.2)), cooldowns=0)
    forward = spot.facing or player.facing
    for kind, ahead, aside, conduct in case["monsters"]:
        place = spot.ahead(ahead + stage.random.uniform(-0.2, 0.2), aside + stage.random.uniform(-0.2, 0.2))
        if stage.has_room(place):
            monster = stage.spawn(BOSSES[stage.environment] if kind == "boss" else kind, at=place, facing=player)
            if conduct == "fight":
                monster.fight()
            elif conduct == "crowd":
                monster.walk_to(spot)
    end = stage.tick + stage.kept_ticks
    while stage.tick < end:
        for turn, button, ticks in case["keys"]:
            player.hold(None if turn < 0 else turned(forward, turn), None if button == "none" else button)
            stage.run(ticks=min(ticks, end - stage.tick))
    return stage.ordinary_play()
