"""The kinds of program that a run can act on. Each one implements `surface.protocol`."""
