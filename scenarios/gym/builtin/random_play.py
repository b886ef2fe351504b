from ... import Moments, scenario
from .. import GymStage


@scenario(engine="gym")
def random_play(stage: GymStage, ticks: int = 1024) -> Moments:
    """Every agent of a Gymnasium or PettingZoo game acts at random, until the game ends."""
    return stage.play(ticks)
