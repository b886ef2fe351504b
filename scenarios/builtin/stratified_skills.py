from .. import CELL, DIRECTIONS, HERO_CLASSES, MONSTERS, Direction, HeroClass, Moments, Stage, scenario


@scenario(strata={"hero": HERO_CLASSES, "skill": ("skill_1", "skill_2", "skill_3"), "facing": DIRECTIONS})
def stratified_skills(stage: Stage, hero: HeroClass, skill: str, facing: Direction, most_targets: int = 3) -> Moments:
    """A hero uses one special skill in one direction.

    Monsters stand where it will land, or about there. The moment runs from the press into the release.
    """
    spot = stage.spot_in_open(room=1, facing=facing, ahead=3)
    player = stage.spawn_hero(hero, at=spot)
    rules = player.rules_of(skill)
    reach = (rules.offset + rules.radius + rules.dash * rules.active + rules.speed * rules.lifetime) / CELL
    distance = min(3, max(1.2, reach * stage.random.uniform(0.6, 1.1)))
    targets = []
    for aside in (0, *stage.random.sample((-1.1, 1.1), 2))[: stage.random.randint(1, most_targets)]:
        if stage.has_room(place := spot.ahead(distance, aside + stage.random.uniform(-0.1, 0.1))):
            targets.append(stage.spawn(stage.random.choice(MONSTERS), at=place, facing=player))
    player.cast(skill, facing)
    press = stage.run_until("cast", source=player, seconds=1)
    stage.run(ticks=rules.windup)
    for target in targets:
        target.fight()
    player.wander()
    stage.run(ticks=2)
    released = stage.rows("effects", owner_id=player, kind=rules.name, facing=facing)
    stage.require(len(released), "the skill was not released")
    return press.until(stage.tick).measure(targets=len(targets), distance=distance)
