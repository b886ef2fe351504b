from itertools import pairwise

from .. import AXIS_DIRECTIONS, Direction, Moments, Stage, scenario

FUSE = 6
KEG = {"like": "bone_guard", "passive": True, "hp": 10, "on_death": "keg_blast", "colour": "red"}
BLAST = {"like": "ground_slam", "windup": FUSE, "damage": 30, "look": "explosion"}


@scenario(
    strata={"barrels": (2, 3, 4), "direction": AXIS_DIRECTIONS},
    rules={"kinds": {"powder_keg": KEG}, "skills": {"keg_blast": BLAST}},
    min_segment_ticks=48,
)
def barrel_chain(stage: Stage, barrels: int, direction: Direction) -> Moments:
    """A shot sets off a barrel, and each blast sets off the next."""
    spot = stage.spot_in_open(room=1, facing=direction, ahead=barrels + 2)
    player = stage.spawn_hero(stage.random.choice(("archer", "conjurer", "mage")), at=spot)
    gap = stage.random.uniform(1.1, 1.25)
    places = [spot.ahead(2.2 + gap * number, number % 2 * stage.random.uniform(-0.8, 0.8)) for number in range(barrels)]
    kegs = [stage.spawn("powder_keg", at=place) for place in places]
    player.cast("attack", direction)
    first = stage.run_until("broken", target=kegs[0], seconds=2)
    player.wander()
    for keg, next_keg in pairwise(kegs):
        broken = stage.run_until("broken", target=next_keg, seconds=1)
        stage.require(broken.source_id == keg.id, "a barrel was not set off by the one before it")
    stage.run(ticks=FUSE + 1)
    return stage.moment(first.tick, subjects=kegs, kind="chain").measure(gap=gap)
