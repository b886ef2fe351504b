from .. import CELL, HERO_CLASSES, MONSTERS, HeroClass, Moments, Stage, scenario, turned


@scenario(strata={"hero": HERO_CLASSES, "reason": ("wrong_way", "near_miss", "target_moved")})
def whiffed_attack(stage: Stage, hero: HeroClass, reason: str) -> Moments:
    """A hero's basic attack misses a monster.

    It is aimed the wrong way; or it falls just short or flies just past; or the monster steps out of it.
    """
    kind = stage.random.choice(MONSTERS)
    spot = stage.spot_in_open(room=1, ahead=3)
    player = stage.spawn_hero(hero, at=spot)
    attack, aim = player.rules_of("attack"), player.facing
    reach = (attack.radius + stage.rules_of(kind).radius) / CELL
    margin = stage.random.uniform(0.1, 0.35) if reason == "near_miss" else -stage.random.uniform(0.05, 0.25)
    if attack.speed:
        aside = stage.random.choice((-1, 1)) * (reach + margin) if reason == "near_miss" else 0
        monster = stage.spawn(kind, at=spot.ahead(stage.random.uniform(2, 3), aside), facing=player)
    else:
        monster = stage.spawn(kind, at=spot.ahead(reach + margin), facing=player)
    press = stage.tick
    player.cast("attack", turned(aim, stage.random.randint(2, 6)) if reason == "wrong_way" else aim)
    if reason == "target_moved":
        monster.hold(turned(aim, stage.random.choice((-2, 2))) if attack.speed else aim, ticks=16)
    stage.run(ticks=1)
    player.wander()
    miss = stage.run_until("miss", source=player, seconds=2)
    if reason == "target_moved":
        stage.require(stage.what_if(press, monster).events("hit", target=monster), "it would have missed anyway")
    return stage.traced(miss).about(player, monster).measure(distance=spot.distance_to(monster))
