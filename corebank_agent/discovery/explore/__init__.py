"""Finds a way through the application, with a planner choosing the moves."""
