"""The benchmark: cases with a true future and wrong ones, and which of them a model's prediction shows."""

from .suite import Case, Suite, open_suite

__all__ = ["Case", "Suite", "open_suite"]
