from .. import AXIS_DIRECTIONS, Direction, Moments, Stage, scenario


@scenario(
    strata={"change": ("opened", "shut"), "direction": AXIS_DIRECTIONS},
    rules={"kinds": {"door": {"like": "door"}}},
    min_segment_ticks=192,
)
def door_seen_again(stage: Stage, change: str, direction: Direction) -> Moments:
    """A hero opens or shuts a door, walks out of its sight, and comes back to find it as it was left."""
    spot = stage.spot_at_gap(direction)
    door = stage.spawn("door", at=spot.ahead(spot.distance), hp=0 if change == "shut" else None)
    player = stage.spawn_hero(at=spot if change == "opened" else spot.ahead(spot.distance - 1))
    away = stage.spot_out_of_sight(player, room=0)
    if change == "opened":
        player.hold(direction)
    else:
        player.cast("attack", door)
    changed = stage.run_until(change, source=player, target=door, seconds=2)
    player.stop()
    stage.run(ticks=stage.random.randint(10, 16))
    player.walk_to(away)
    stage.run_until(lambda: not player.sees(door), seconds=4)
    last_sight = stage.tick - 1
    stage.run(ticks=stage.random.randint(6, 20))
    stage.require(not player.sees(door), "the way out came within sight of the door")
    player.walk_to(spot)
    stage.run_until(lambda: player.sees(door), seconds=2)
    ticks_away = stage.tick - last_sight
    stage.run(ticks=12)
    stage.require(player.sees(door), "the way back lost sight of the door again")
    stage.require(len(stage.events(("opened", "shut"), target=door)) == 1, "the door was changed again")
    moment = stage.moment(changed.tick, subjects=door, kind="seen_again").viewed_from(player)
    return moment.measure(ticks_away=ticks_away)
