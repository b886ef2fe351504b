from .. import MONSTERS, Moments, Stage, scenario

USERS = {"ground_slam": "brawler", "wide_sweep": "brawler", "flame_fan": "mage", "rime_burst": "mage"}


@scenario(strata={"skill": tuple(USERS), "victims": (2, 3)})
def simultaneous_kills(stage: Stage, skill: str, victims: int) -> Moments:
    """One blow kills several monsters on the same tick."""
    spot = stage.spot_in_open(room=2)
    player = stage.spawn_hero(USERS[skill], at=spot)
    monsters = []
    for ahead, aside in stage.random.sample(((1.0, -1.1), (1.5, 0), (1.0, 1.1)), victims):
        kind, scale = stage.random.choice(MONSTERS), stage.random.uniform(1, 1.12)
        hp = stage.random.randint(1, max(1, min(player.rules_of(skill).damage, stage.rules_of(kind).hp)))
        monsters.append(stage.spawn(kind, at=spot.ahead(ahead * scale, aside * scale), facing=player, hp=hp))
    player.cast(skill)
    first = stage.run_until("death", target=monsters, seconds=2)
    stage.require(not any(monster.alive for monster in monsters), "they did not die together")
    player.wander()
    return stage.traced(first).about(player, *monsters)
