"""Situations: SQL queries that find moments in a dataset, and the segments that show them."""
