"""Measures the codec and the renderer on the test split."""
