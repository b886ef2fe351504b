from .. import DIRECTIONS, HERO_CLASSES, Direction, HeroClass, Moments, Stage, scenario


@scenario(strata={"direction": DIRECTIONS, "hero": HERO_CLASSES})
def wall_push(stage: Stage, direction: Direction, hero: HeroClass) -> Moments:
    """A hero keeps walking into a wall.

    A walk to the n, e, s or w slides along a straight wall, so those end in a corner.
    """
    player = stage.spawn_hero(hero, at=stage.spot_facing_wall(direction))
    player.hold(direction)
    stage.run(seconds=1)
    return stage.events("blocked", source=player)[:1]
