"""Turns the way that was found into a capability, and proves it."""
