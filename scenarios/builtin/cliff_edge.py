from .. import AXIS_DIRECTIONS, Direction, Moments, Stage, scenario


@scenario(strata={"direction": AXIS_DIRECTIONS, "side": ("top", "foot")})
def cliff_edge(stage: Stage, direction: Direction, side: str) -> Moments:
    """A hero is stopped by a cliff: it neither falls from the top nor climbs from the foot."""
    player = stage.spawn_hero(at=stage.spot_on_cliff_edge(direction, below=side == "foot"))
    player.hold(direction, ticks=stage.random.randint(20, 50))
    return stage.run_until("blocked", source=player, seconds=1).measure(height=player.z)
