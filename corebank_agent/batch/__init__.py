"""Run one capability for every row of a list."""
