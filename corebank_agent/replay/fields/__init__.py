"""Gives a field its value, whatever kind of widget it is."""
