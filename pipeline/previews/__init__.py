"""Clips and contact sheets for people to watch."""
