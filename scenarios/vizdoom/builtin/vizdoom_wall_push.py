from ... import Moments, scenario
from .. import VizdoomStage

HEADINGS = {"forward": 0, "back": 180, "left": 90, "right": -90}
PUSH_TICKS = 6
LONGEST_WARM_UP = 48


@scenario(engine="vizdoom", strata={"key": tuple(HEADINGS), "pace": ("walk", "run")}, min_segment_ticks=16)
def vizdoom_wall_push(stage: VizdoomStage, key: str, pace: str) -> Moments:
    """The ViZDoom player keeps pushing against a wall."""
    spot = stage.spot_facing_wall(stage.random.uniform(48, 200))
    # It first looks around for a while, so that the push can fall anywhere in its segment.
    warm_up, turn = stage.random.randint(1, 8) + min(stage.segment_ticks, LONGEST_WARM_UP), stage.random.uniform(-2, 2)
    stage.place(spot.turned(-HEADINGS[key] - warm_up * turn))
    stage.hold(turn=turn)
    stage.run(ticks=warm_up)
    move, strafe = (key, "none") if key in ("forward", "back") else ("none", key)
    stage.hold(move, strafe, run=pace == "run")
    first = stage.run_until("blocked", seconds=2)
    stage.run(ticks=PUSH_TICKS)
    stage.require(len(stage.events("blocked", since=first.tick)) > PUSH_TICKS, "it slid past")
    gap = stage.wall_distance(stage.where().turned(HEADINGS[key]))
    stage.require(gap < 28, "something other than a wall stopped it")
    stage.run(ticks=stage.random.randint(0, 16))
    stage.wander()
    return first.until(first.end + PUSH_TICKS).measure(gap=gap)
