from .. import CORNER_DIRECTIONS, MONSTERS, Direction, Moments, Stage, scenario, turned


@scenario(strata={"corner": CORNER_DIRECTIONS})
def corner_trap(stage: Stage, corner: Direction) -> Moments:
    """Two monsters shut a hero in a corner, and it cannot walk out between them."""
    spot = stage.spot_in_corner(corner)
    player = stage.spawn_hero(at=spot)
    monsters = []
    for kind, turn in zip(stage.random.sample(MONSTERS, 2), (3, 5), strict=True):
        along_wall = turned(corner, turn)
        monster = stage.spawn(kind, at=spot.toward(along_wall, stage.random.uniform(1.2, 2)), facing=player)
        monster.hold(turned(along_wall, 4))
        monsters.append(monster)
    stage.run_until(lambda: all(monster.branch == "blocked_body" for monster in monsters), seconds=2)
    stage.run(ticks=stage.random.randrange(6))
    start = stage.tick
    player.hold(turned(corner, 4))
    blocked = stage.run_until("blocked", source=player, target=monsters, ticks=8)
    for monster in monsters:
        monster.attack(player)
    return blocked.since(start).about(player, *monsters)
