from .. import ENVIRONMENTS, Moments, Stage, scenario


@scenario(strata={"environment": ENVIRONMENTS}, views=4, windows=8)
def full_roster_combat(stage: Stage, environment: str) -> Moments:
    """Four heroes and sixteen monsters and companions fight, and every player's view is kept.

    The heroes play in different styles. The segments start a little after the first blow, without regard to events.
    """
    stage.use_map(environment)
    heroes = stage.start_match()
    stage.run_until("hit", seconds=15)
    stage.run(ticks=stage.random.randrange(30))
    start = stage.tick
    stage.run(ticks=stage.kept_ticks)
    blows = stage.rows("events", since=start, kind="hit")
    stage.require(
        any(hero.id in blows["source_id"] or hero.id in blows["target_id"] for hero in heroes), "no hero fought"
    )
    return stage.ordinary_play()
