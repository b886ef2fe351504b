from ... import Moments, scenario
from .. import VizdoomStage


@scenario(engine="vizdoom", windows=4)
def vizdoom_play(stage: VizdoomStage) -> Moments:
    """The ViZDoom player presses keys at random, somewhere in a level."""
    stage.place(stage.spot_in_open(ahead=64))
    stage.wander()
    stage.run(ticks=stage.kept_ticks)
    return stage.ordinary_play()
