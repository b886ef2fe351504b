from .. import AXIS_DIRECTIONS, MONSTERS, Direction, Moments, Stage, scenario


@scenario(strata={"direction": AXIS_DIRECTIONS})
def crowd_jam(stage: Stage, direction: Direction, jammed: int = 3) -> Moments:
    """Monsters crowd into a gap to reach a hero, and several stand blocked by each other at once."""
    spot = stage.spot_at_gap(direction)
    gap = spot.ahead(spot.distance)
    player = stage.spawn_hero(at=gap.ahead(stage.random.uniform(0.7, 1.6)), facing=gap)
    yard = [gap.ahead(-back, aside) for back in (1, 2, 3) for aside in (-1, 0, 1)]
    crowd = [stage.spawn(stage.random.choice(MONSTERS), at=place) for place in yard if stage.has_room(place)]
    for monster in crowd:
        monster.walk_to(player)

    def stuck() -> list[int]:
        return [monster.id for monster in crowd if monster.branch == "blocked_body"]

    player.wander()
    stage.run_until(lambda: any(monster.distance_to(gap) < 0.5 for monster in crowd), seconds=3)
    stage.run_until(lambda: len(stuck()) >= jammed, seconds=6)
    return stage.moment(stage.tick - 1, subjects=stuck(), kind="jam").measure(crowd=len(crowd), blocked=len(stuck()))
