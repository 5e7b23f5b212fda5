"""Repairs a capability from a run that stopped or drifted. The result is a new draft."""
