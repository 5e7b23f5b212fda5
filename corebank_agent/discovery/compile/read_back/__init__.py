"""Finds a screen that shows whether a write was made, and compiles the steps that lead to it."""
