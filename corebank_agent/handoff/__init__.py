"""Waiting for a person, and the live view in which they watch a session or take it over."""
