"""Takes measurements side by side in rounds, since a shared machine's speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping


class Rounds:
    def __init__(self, count: int, measures: Mapping[str, Callable[[], float]]) -> None:
        self._rounds = [{name: measure() for name, measure in measures.items()} for _ in range(count)]

    def median(self, name: str) -> float:
        return statistics.median(each[name] for each in self._rounds)

    def ratio(self, name: str, yardstick: str) -> float:
        """The median of each round's own ratio."""
        return statistics.median(each[name] / each[yardstick] for each in self._rounds)


def rate(step: Callable[[], float], seconds: float) -> float:
    """Repeats a step that returns how much it did, and gives the amount a second."""
    start, amount = time.perf_counter(), 0.0
    while not amount or time.perf_counter() - start < seconds:
        amount += step()
    return amount / (time.perf_counter() - start)
