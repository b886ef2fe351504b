from .. import AXIS_DIRECTIONS, MONSTERS, Direction, Moments, Stage, scenario, turned


@scenario(strata={"direction": AXIS_DIRECTIONS, "victim": ("hero", "monster")})
def knockback_into_wall(stage: Stage, direction: Direction, victim: str) -> Moments:
    """A blow throws a hero or a monster, and a wall cuts the flight short."""
    spot = stage.spot_facing_wall(direction, cells=stage.random.uniform(0.65, 1.15))
    behind = spot.ahead(-stage.random.uniform(0.86, 1))
    if victim == "hero":
        thrown = stage.spawn_hero(at=spot, facing=stage.any_direction())
        thrown.hold(turned(direction, 4))
        stage.spawn("ogre", at=behind).cast("club_smash", direction)
    else:
        stage.spawn_hero("brawler", at=behind).hold(direction, "ground_slam")
        kind = stage.random.choice(MONSTERS)
        thrown = stage.spawn(kind, at=spot, facing=stage.any_direction(), hp=stage.rules_of(kind).hp)
    hit = stage.run_until("hit", target=thrown, seconds=2)
    stage.run_until("blocked", source=thrown, ticks=8)
    stage.require(thrown.branch == "knockback_blocked", "the flight was not cut short")
    return hit.until(stage.tick).measure(flight=thrown.distance_to(spot))
