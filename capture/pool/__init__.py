"""Runs per-shard work in this process or on long-lived Ray actors, behind one interface."""

from ...engine_bridge.pulse import report_progress
from .interface import Pool
from .opening import open_pool
from .outcomes import Outcome, TaskFailure

__all__ = ["Outcome", "Pool", "TaskFailure", "open_pool", "report_progress"]
