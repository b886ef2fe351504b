from .. import ENVIRONMENTS, HERO_CLASSES, HeroClass, Moments, Stage, scenario, turned


@scenario(strata={"hero": HERO_CLASSES, "environment": ENVIRONMENTS}, windows=4)
def solo_movement(stage: Stage, hero: HeroClass, environment: str) -> Moments:
    """A hero walks about an empty map.

    It mixes errands, which take it around obstacles and over ramps, with held keys, turns and short pauses.
    """
    stage.use_map(environment)
    stage.bystanders(0)
    player = stage.spawn_hero(hero, at=stage.spot_in_open(room=1))
    end = stage.tick + stage.kept_ticks
    while stage.tick < end:
        mood = stage.random.random()
        if mood < 0.3:
            player.walk_to(stage.spot_in_open(room=0))
        elif mood < 0.9:
            player.hold(turned(player.facing, stage.random.choice((-2, -1, -1, 1, 1, 2, 3, 4, 5))))
        else:
            player.stop()
        stage.run(ticks=stage.random.randint(3, 45 if mood < 0.3 else 18 if mood < 0.9 else 10))
    return stage.ordinary_play()
