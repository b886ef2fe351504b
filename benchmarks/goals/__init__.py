"""The measurements behind `table.py`, a module for each part of it."""
