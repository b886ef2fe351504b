from isoloom.scenarios import scenario


@scenario(strata={"direction": ("n", "e")})
def bump(stage, direction, seconds=3):
    """A hero keeps walking into a wall."""
    player = stage.spawn_hero("mage", at=stage.spot_facing_wall(direction))
    player.hold(direction)
    stage.run(seconds=seconds)
    return stage.events("blocked", source=player)
