"""Explores the application until the task is done, with a planner choosing the moves."""
