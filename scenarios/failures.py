"""The ways in which playing a scenario can go wrong."""

from collections.abc import Mapping

from ..engine_bridge.errors import IsoloomError

HIDDEN_SUBJECT = "scenery hides a subject"


class Rejected(BaseException):
    """This attempt does not show what it should, and the next one is tried.

    It is no `Exception`, so that an author's `except Exception` cannot hide it.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice


class ScenarioError(IsoloomError):
    """A scenario failed in a way that another try would repeat. The message says how to reproduce it."""


class NoMomentError(ScenarioError):
    """Every attempt at one episode was rejected."""

    def __init__(self, message: str, stratum: str = "", rejections: Mapping[str, int] | None = None) -> None:
        super().__init__(message)
        self.stratum = stratum
        self.rejections = dict(rejections or {})
