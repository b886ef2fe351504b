from .. import HERO_CLASSES, MONSTERS, HeroClass, Moments, Stage, scenario


@scenario(strata={"hero": HERO_CLASSES}, min_segment_ticks=128)
def death_and_respawn(stage: Stage, hero: HeroClass) -> Moments:
    """A monster kills a hero, who lies there for three seconds and comes back at the map's start."""
    player = stage.spawn_hero(hero, hp=stage.random.randint(1, 6))
    killer = stage.spawn(stage.random.choice(MONSTERS))
    killer.attack(player)
    death = stage.run_until("death", target=player, seconds=10)
    killer.wander()
    player.fight()
    stage.run_until("respawn", source=player, seconds=5)
    return stage.moment(death.tick, subjects=player, kind="death_and_respawn")
