"""Checks that an engine keeps the protocol's promises, as far as its declared abilities go.

report = check_engine("mine")
assert report.passed, report
"""

from .report import Report, Result
from .running import CHECKS, check_engine

__all__ = ["CHECKS", "Report", "Result", "check_engine"]
