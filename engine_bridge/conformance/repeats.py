"""Checks that an episode follows from its inputs, and can be played again from its record."""

from ..protocol import Session
from ..records import EpisodeRecord
from .comparing import first_other_frame, record_digest, require_same, up_to
from .trial import SEEDS, Trial, require


def seeds(trial: Trial) -> None:
    """Different seeds give different episodes."""
    digests = {record_digest(trial.play(seed)) for seed in SEEDS}
    require(len(digests) > 1, f"Seeds {SEEDS} all give one episode, which would land in train and in test.")


def determinism(trial: Trial) -> None:
    """The same seed and actions give the same rows and frames."""
    _require_same_episode(trial.anew(), trial.anew(), "with the same seed and actions")


def reset(trial: Trial) -> None:
    """An episode is the same alone as after another on the same engine."""
    used = trial.anew()
    used.stills(used.play(SEEDS[1]))
    used.begin(SEEDS[2])
    _require_same_episode(trial.anew(), used, "alone and after another episode")


def _require_same_episode(one: Trial, other: Trial, when: str) -> None:
    first = one.play()
    stills = one.stills(first)
    second = other.play()
    require_same(first, second, f"The rows are not the same {when}")
    require(first_other_frame(stills, other.stills(second)) is None, f"The frames are not the same {when}.")


def replay(trial: Trial) -> None:
    """The recorded actions alone, the engine's own choices among them, give the episode again."""
    record = trial.play()
    require_same(record, _followed(trial.begin(), record), "Its recorded actions do not give the episode again")


def restore(trial: Trial) -> None:
    """A restored tick holds the past, has the recorded future, and leaves the live session alone."""
    *_, live = trial.steps()
    record = up_to(trial.spec, live.record(), trial.ticks)
    for tick in (0, record.ticks // 2, record.ticks):
        session = trial.engine.restore(record, tick)
        require(session.tick == tick, f"A session restored to tick {tick} is at tick {session.tick}.")
        require_same(up_to(trial.spec, record, tick), session.record(), f"Restoring tick {tick} changes the record")
        future = _followed(session, record)
        if trial.spec.abilities.deterministic:
            require_same(record, future, f"From tick {tick} the future is another, so some state is not recorded")
    trial.engine.restore(record, 1).step(trial.idle(record.players))
    require_same(record, live.record(), "A restored session changes the live one")


def _followed(session: Session, record: EpisodeRecord) -> EpisodeRecord:
    for tick in range(session.tick, record.ticks):
        session.step(record.at("actions", tick).copy())
        if "interventions" in record.tables and len(edits := record.at("interventions", tick)):
            session.intervene(edits)
    return session.record()
