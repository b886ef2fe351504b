from isoloom.scenarios import scenario


@scenario(engine="tag", strata={"move": ["up", "down", "left", "right"]})
def caught(stage, move):
    """The runner holds one key until the chaser catches it."""
    held = stage.engine.spec.table("actions").empty(1)
    held["move"] = stage.engine.spec.vocabulary["move"].index(move)
    while not stage.events("tagged"):
        stage.step(held)
    return stage.events("tagged")
