from .. import COMPANIONS, MONSTERS, Moments, Stage, scenario


@scenario(strata={"change": ("killed", "moved")}, min_segment_ticks=192)
def leave_and_return(stage: Stage, change: str) -> Moments:
    """A hero walks away from a monster, and comes back to find it dead or standing elsewhere.

    The moment runs from the last sight of it into the next. A model must take the change from state, not from memory.
    """
    monster = stage.spawn(stage.random.choice(MONSTERS), hp=stage.random.randint(1, 8))
    player, ally = stage.spawn_hero(), stage.spawn(stage.random.choice(COMPANIONS))
    home, before = player.position, monster.position
    player.walk_to(stage.spot_out_of_sight(monster, room=0))
    stage.run_until(lambda: not player.sees(monster), seconds=10)
    last_sight = stage.tick - 1
    stage.run_until(lambda: player.done, seconds=5)
    if change == "killed":
        ally.attack(monster)
        stage.run_until("death", target=monster, seconds=3)
    else:
        monster.walk_to(stage.spot_near(monster, 1.3))
        stage.run_until(lambda: monster.done, seconds=2)
    stage.require(not player.sees(monster), "the hero saw the change")
    player.walk_to(home)
    stage.run_until(lambda: player.sees(monster), seconds=10)
    ticks_away = stage.tick - last_sight
    stage.run(ticks=8)
    stage.require(player.sees(monster), "the way back lost sight of it again")
    moment = stage.moment(last_sight, subjects=monster, kind="returned").viewed_from(player)
    return moment.measure(ticks_away=ticks_away, moved=before.distance_to(monster))
