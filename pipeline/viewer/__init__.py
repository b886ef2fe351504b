"""A local page for looking through a dataset, tick by tick."""
