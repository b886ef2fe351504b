from .. import HERO_CLASSES, Moments, Stage, scenario

SHORT_MONSTERS = ("gnawer", "bone_guard", "spitter", "hexer")


@scenario(strata={"figure": ("own_hero", "other_hero", "monster"), "then": ("walks_on", "waits")}, min_segment_ticks=96)
def behind_cover(stage: Stage, figure: str, then: str) -> Moments:
    """A figure walks behind something tall, and comes out on the other side, at once or after a wait.

    The moment runs from the last plain sight of it to the next. In between, less than a quarter of it shows.
    """
    kind = stage.random.choice(SHORT_MONSTERS if figure == "monster" else HERO_CLASSES)
    spot = stage.spot_behind_cover(kind, cells=1.5)
    walker = player = stage.spawn(kind, at=spot.ahead(-1.5))
    if figure != "own_hero":
        player = stage.spawn_hero(at=stage.spot_near(walker, stage.random.uniform(2.5, 3.5)))
        player.wander()
    stage.require(stage.visibility(walker, player) > 0.8, "it was not in plain sight at first")
    walker.hold(spot.facing)
    stage.run_until(lambda: stage.visibility(walker, player) <= 0.8, seconds=1)
    last_sight = stage.tick - 1
    stage.run_until(lambda: stage.visibility(walker, player) < 0.25, seconds=1)
    if then == "waits":
        walker.stop()
        stage.run(ticks=stage.random.randint(8, 24))
        walker.hold(spot.facing)
    stage.run_until(lambda: stage.visibility(walker, player) > 0.8, seconds=1)
    shares = [stage.visibility(walker, player, tick) for tick in range(last_sight, stage.tick)]
    moment = stage.moment(last_sight, kind="came_out").hiding(walker).viewed_from(player)
    return moment.measure(least_visible=min(shares), ticks_hidden=sum(share < 0.25 for share in shares))
