from .. import MONSTERS, Moments, Stage, scenario


@scenario(strata={"event": ("hit", "death"), "monster": MONSTERS}, views=2, whole_groups=True)
def two_witnesses(stage: Stage, event: str, monster: str) -> Moments:
    """Two players, standing apart, watch one blow land on a monster; both views are kept."""
    victim = stage.spawn(monster, hp=stage.random.randint(1, 10) if event == "death" else stage.rules_of(monster).hp)
    striker = stage.spawn_hero()
    onlooker = stage.spawn_hero(at=stage.spot_near(victim, stage.random.uniform(2, 3.5)))
    striker.attack(victim, "attack")
    onlooker.wander()
    blow = stage.run_until(event, source=striker, target=victim, seconds=5)
    return stage.traced(blow).seen_by(2).measure(apart=striker.distance_to(onlooker))
