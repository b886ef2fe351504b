from .. import DIRECTIONS, Direction, HeroClass, Moments, Stage, scenario


@scenario(strata={"direction": DIRECTIONS, "hero": ("archer", "conjurer", "mage")})
def shot_into_wall(stage: Stage, direction: Direction, hero: HeroClass) -> Moments:
    """A hero's projectile bursts against a wall."""
    spot = stage.spot_facing_wall(direction, cells=stage.random.uniform(1.2, 3.5))
    player = stage.spawn_hero(hero, at=spot)
    player.cast("attack", direction)
    burst = stage.run_until("shot_blocked", source=player, seconds=1)
    player.wander()
    return stage.traced(burst).measure(distance=spot.distance)
