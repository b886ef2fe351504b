"""The stage on any engine: time, queries and counterfactuals."""
