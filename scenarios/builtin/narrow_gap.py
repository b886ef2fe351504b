from .. import AXIS_DIRECTIONS, Direction, Moments, Stage, scenario


@scenario(strata={"direction": AXIS_DIRECTIONS, "approach": ("centred", "from_left", "from_right")})
def narrow_gap(stage: Stage, direction: Direction, approach: str) -> Moments:
    """A hero walks through an opening one cell wide.

    Off centre, it clips one side and is eased around it.
    """
    spot = stage.spot_at_gap(direction)
    side = {"centred": 0, "from_left": -1, "from_right": 1}[approach]
    offset = side * stage.random.uniform(0.26, 0.52) if side else stage.random.uniform(-0.18, 0.18)
    player = stage.spawn_hero(at=spot.ahead(0, offset))
    middle, beyond = spot.ahead(spot.distance), spot.ahead(spot.distance + 4)
    player.hold(direction)
    stage.run_until(lambda: player.distance_to(beyond) < 5, seconds=2)
    start = stage.tick
    stage.run_until(lambda: player.distance_to(beyond) < 3.5, seconds=2)
    stage.require(player.distance_to(middle) < 1, "the hero went around the gap")
    veers = stage.rows("entities", entity_id=player, branch=("veer_left", "veer_right"))
    stage.require(bool(len(veers)) == bool(side), "the approach was not as meant")
    return stage.moment(start, subjects=player, kind="gap_passed").measure(offset=offset, veer_ticks=len(veers))
