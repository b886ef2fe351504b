from isoloom.scenarios import HERO_CLASSES, scenario


@scenario(strata={"hero": HERO_CLASSES}, min_segment_ticks=48)
def hidden_hero(stage, hero):
    """A hero walks behind something tall, and comes out again."""
    spot = stage.spot_behind_cover(hero, cells=1.5)
    player = stage.spawn_hero(hero, at=spot.ahead(-1.5))
    start = stage.tick
    player.hold(spot.facing)
    stage.run_until(lambda: stage.visibility(player) < 0.25, seconds=1)
    stage.run_until(lambda: stage.visibility(player) > 0.8, seconds=1)
    return stage.moment(start).hiding(player)
