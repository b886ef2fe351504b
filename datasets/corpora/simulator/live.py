"""The simulator's tokens for a world that is running."""

from collections import deque

import numpy as np

from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import State
from ....engine_bridge.records import MapRecord, Rows
from ..excerpts import Excerpt, Stretch, live_rows, record_of
from ..layout import Arrays
from .assembly import unpack_steps
from .describing import describe
from .tokenizing import samples_at


class LiveTokenizer:
    """Remembers the last few steps of one world. Its samples equal the corpus's, with the labels left 0."""

    def __init__(self, rules: Rules, history: int = 4) -> None:
        self._rules, self._history = rules, history
        self._steps: deque[dict[str, Rows]] = deque(maxlen=history)
        self._last: tuple[int, MapRecord] | None = None

    def sample(self, state: State, actions: Rows, level: MapRecord) -> Arrays:
        """A batch of one, for this state and the `actions` rows about to be applied to it. Call it once a tick.

        History starts again if the state does not follow the last one on the same map.
        """
        tick = int(state.world["tick"][0])
        if self._last != (tick - 1, level):
            self._steps.clear()
        self._last = (tick, level)
        actions = actions.copy()
        actions["tick"] = tick
        self._steps.append(live_rows(state) | {"actions": actions})
        count = len(self._steps)
        excerpt = Excerpt([Stretch(0, record_of(self._steps, [level]), tick + 1 - count, tick + 1)])
        steps = unpack_steps(describe(excerpt, self._rules, self._history))
        return samples_at(steps, np.array([count - 1]), self._history)
