"""Reads a list over all of its pages, for replay, discovery and read-backs alike."""
