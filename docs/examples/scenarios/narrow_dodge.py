from isoloom.scenarios import DIRECTIONS, scenario, turned


@scenario(strata={"direction": DIRECTIONS, "side": ("left", "right")}, views=2, whole_groups=True)
def narrow_dodge(stage, direction, side):
    """A hero dodges a shot that would have hit had it moved three ticks later, seen by two players."""
    spot = stage.spot_in_open(room=1, facing=direction, ahead=3)
    player = stage.spawn_hero(at=spot)
    shooter = stage.spawn("spitter", at=spot.ahead(stage.random.uniform(2.2, 3)))
    stage.spawn_hero(at=spot.ahead(-0.9, stage.random.uniform(-0.3, 0.3))).wander()
    shooter.cast(toward=player)

    def is_close():
        return any(player.distance_to(shot) < 0.95 for shot in stage.projectiles(owner=shooter))

    stage.run_until(is_close, seconds=2)
    dodge = stage.tick
    player.hold(turned(direction, -2 if side == "left" else 2), ticks=8)
    stage.run(ticks=8)
    stage.require(not stage.events("hit", target=player), "the shot hit")
    late = stage.what_if(dodge, player, delay=3)
    stage.require(late.events("hit", target=player), "it would have missed anyway")
    return stage.moment(dodge, subjects=[player, shooter], kind="dodge").seen_by(2)
