from .. import Moments, Stage, scenario


@scenario(
    strata={"change": ("opened", "shut", "broken")},
    rules={"kinds": {"door": {"like": "door"}, "cracked_wall": {"like": "cracked_wall"}}},
    min_segment_ticks=192,
    views=2,
    whole_groups=True,
)
def changed_by_another(stage: Stage, change: str) -> Moments:
    """One player walks away from a door or a cracked wall, and comes back to find that another has changed it."""
    spot = stage.spot_at_gap()
    kind, hp = ("cracked_wall", stage.random.randint(1, 10)) if change == "broken" else ("door", None)
    thing = stage.spawn(kind, at=spot.ahead(spot.distance), hp=0 if change == "shut" else hp)
    other = stage.spawn_hero(at=spot.ahead(spot.distance - 1))
    home = spot.ahead(spot.distance - 2, stage.random.choice((-1, 1)))
    finder = stage.spawn_hero(at=home)
    finder.walk_to(stage.spot_out_of_sight(home, room=0))
    stage.run_until(lambda: not finder.sees(thing), seconds=8)
    last_sight = stage.tick - 1
    stage.run(ticks=10)
    if change == "opened":
        other.hold(spot.facing, ticks=4)
    else:
        other.cast("attack", thing)
    stage.run_until(change, source=other, target=thing, seconds=2)
    stage.run(ticks=8)
    sightings = (finder in stage.witnesses(thing, tick, tick) for tick in range(last_sight + 10, stage.tick))
    stage.require(not any(sightings), "the change was within the finder's sight")
    finder.walk_to(home)
    stage.run_until(lambda: finder.sees(thing), seconds=3)
    ticks_away = stage.tick - last_sight
    stage.run(ticks=12)
    stage.require(finder.sees(thing), "the way back lost sight of it again")
    stage.require(len(stage.events(("opened", "shut", "broken"), target=thing)) == 1, "it was changed again")
    moment = stage.moment(last_sight - 4, subjects=thing, kind="found").viewed_from(finder, other)
    return moment.measure(ticks_away=ticks_away)
