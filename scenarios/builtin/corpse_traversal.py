from .. import CELL, KINDS, Moments, Stage, scenario


@scenario(strata={"corpse": KINDS})
def corpse_traversal(stage: Stage, corpse: str) -> Moments:
    """A hero walks over a corpse, which does not block it."""
    spot = stage.spot_in_open(room=1, ahead=3)
    player = stage.spawn_hero(at=spot)
    aside = stage.random.uniform(-0.6, 0.6) * stage.rules_of(corpse).radius / CELL
    body = stage.spawn(corpse, at=spot.ahead(stage.random.uniform(1, 2.2), aside), facing=stage.any_direction(), hp=0)
    player.hold(player.facing)
    crossing = stage.run_until("corpse_crossed", source=player, target=body, seconds=2)
    stage.run_until(lambda: max(abs(player.x - body.x), abs(player.y - body.y)) > body.radius, seconds=1)
    player.hold(player.facing, ticks=stage.random.randint(4, 24))
    return crossing.until(stage.tick).measure(off_centre=aside)
