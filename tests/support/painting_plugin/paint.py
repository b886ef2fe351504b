from isoloom.scenarios import BaseStage, scenario


@scenario(engine="painting", strata={"colour": ["red", "blue"]}, views=2)
def paint(stage: BaseStage, colour, ticks=40):
    """Two players wander for a while."""
    stage.run(ticks=ticks + stage.random.randrange(8))
    return stage.moment(stage.tick - 4, subjects=[0])
