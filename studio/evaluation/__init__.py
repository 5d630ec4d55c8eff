"""Scoring. One matcher fills one table, and every number, plot and view reads that table."""
