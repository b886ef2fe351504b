from .. import COMPANIONS, MONSTERS, Moments, Stage, scenario


@scenario(strata={"monster": MONSTERS, "companion": COMPANIONS})
def offscreen_fight(stage: Stage, monster: str, companion: str) -> Moments:
    """A companion and a monster trade blows where no player sees them; the state goes on all the same."""
    player = stage.spawn_hero(at=stage.spot_in_open(room=1))
    ally = stage.spawn(companion, at=stage.spot_out_of_sight(player))
    enemy = stage.spawn(monster, at=stage.spot_near(ally, stage.random.uniform(1, 1.6)))
    ally.attack(enemy)
    enemy.attack(ally)
    player.hold(ally.direction_to(player), ticks=30)
    blow = stage.traced(stage.run_until("hit", source=(ally, enemy), seconds=5))
    for tick in (blow.start, blow.end):
        stage.require(not any(stage.witnesses(one, tick, tick) for one in (ally, enemy)), "the fight was in sight")
    return blow.viewed_from(player).measure(distance=player.distance_to(enemy))
