from .. import ENVIRONMENTS, Moments, Stage, scenario


@scenario(strata={"environment": ENVIRONMENTS}, min_segment_ticks=1800)
def long_play(stage: Stage, environment: str) -> Moments:
    """At least sixty unbroken seconds of a full match, seen by one player."""
    stage.use_map(environment)
    stage.start_match()
    stage.run(ticks=stage.random.randrange(150) + stage.kept_ticks)
    return stage.ordinary_play()
