"""Runs per-shard work in this process or on long-lived Ray actors, behind one interface."""

from .interface import Pool
from .opening import open_pool
from .outcomes import Failure, Outcome
from .progress import report_progress

__all__ = ["Failure", "Outcome", "Pool", "open_pool", "report_progress"]
