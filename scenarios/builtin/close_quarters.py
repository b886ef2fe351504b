from isoloom.scenarios import AXIS_DIRECTIONS, BOSSES, COMPANIONS, DIRECTIONS, MONSTERS, Moments, Stage, scenario

KINDS = (*MONSTERS, *COMPANIONS, "ogre", "wolf")


@scenario(strata={"place": ("wall", "corner", "gap", "cliff")})
def close_quarters(stage: Stage, place: str, bodies: int = 10) -> Moments:
    """Heroes and monsters jostle beside an obstacle. Keys change every tick or two, so few steps repeat the last."""
    random = stage.random
    find = {"wall": stage.spot_facing_wall, "corner": stage.spot_in_corner, "gap": stage.spot_at_gap}
    spot = find.get(place, stage.spot_on_cliff_edge)()
    obstacle = spot if place == "corner" else spot.ahead(spot.distance)
    stage.bystanders(0)
    crowd = [stage.spawn_hero(at=spot)]
    for _ in range(60):
        at = obstacle.ahead(random.uniform(-2, 2), random.uniform(-2, 2))
        if len(crowd) < bodies and stage.has_room(at):
            kind = BOSSES[stage.environment] if random.random() < 0.05 else random.choice(KINDS)
            crowd.append(stage.spawn_hero(at=at) if len(crowd) < 4 else stage.spawn(kind, at=at))
    for _ in range(stage.kept_ticks):
        for actor in (each for each in crowd if random.random() < 0.6):
            keys = random.choice((DIRECTIONS, AXIS_DIRECTIONS, [actor.direction_to(obstacle)]))
            skills = actor.skills[1:] or actor.skills
            actor.hold(
                random.choice(keys), random.choice(skills) if random.random() < 0.01 * len(actor.skills) else None
            )
        stage.run(ticks=1)
    return stage.ordinary_play()
