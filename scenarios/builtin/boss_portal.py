from .. import BOSSES, ENVIRONMENTS, Moments, Spot, Stage, scenario

PHASES = ("fight", "boss_death", "portal_opening", "entry", "arrival")


@scenario(strata={"phase": PHASES, "environment": ENVIRONMENTS})
def boss_portal(stage: Stage, phase: str, environment: str) -> Moments:
    """One phase of a boss's end: the fight, its death, the portal opening, a hero's entry, or the arrival."""
    stage.use_map(environment)
    kind = BOSSES[environment]
    weakened = max(1, round(stage.rules_of(kind).hp * stage.random.uniform(0.03, 0.12)))
    boss = stage.spawn(kind, hp=None if phase == "fight" else weakened)
    heroes = [stage.spawn_hero() for _ in range(stage.random.randint(1, 4))]
    stage.populate(stage.random.choice((0, 8, 12)))
    boss.fight()
    for hero in heroes:
        hero.attack(boss)
    if phase == "fight":
        stage.run(seconds=stage.random.uniform(0, 2.5))
        return stage.traced(stage.run_until("hit", source=boss, target=heroes, seconds=10))
    death = stage.run_until("death", target=boss, seconds=20)
    if phase == "boss_death":
        return stage.traced(death)
    for hero in heroes:
        hero.wander()
    opened = stage.run_until("portal_opened", seconds=3)
    if phase == "portal_opening":
        return opened.since(opened.tick - stage.segment_ticks // 2)
    for hero in heroes:
        hero.walk_to(Spot(opened.x, opened.y))
    entry = stage.run_until("portal_entered", seconds=15)
    for hero in heroes:
        hero.fight()
    return entry if phase == "entry" else stage.run_until("arrived", source=entry.source_id, seconds=1)
