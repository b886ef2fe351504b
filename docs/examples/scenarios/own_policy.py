from isoloom.scenarios import scenario


@scenario(windows=2)
def own_policy(stage):
    """A hero that my own function plays keeps its distance from an ogre."""
    player, ogre = stage.spawn_hero("archer"), stage.spawn("ogre")

    def kite(me):
        if me.distance_to(ogre) < 2:
            return {"move": ogre.direction_to(me)}
        return {"move": me.direction_to(ogre), "button": "attack"}

    player.drive(kite)
    ogre.fight()
    stage.run(ticks=stage.kept_ticks)
    return stage.ordinary_play()
