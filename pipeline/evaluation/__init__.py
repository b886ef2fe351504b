"""Measures trained models on the test split."""
