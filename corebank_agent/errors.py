"""The two ways in which work ends early. Everything else that is raised is a bug."""

from __future__ import annotations


class CorebankError(Exception):
    """The request or the set-up is at fault. A run that meets one ends as `failed`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Stop(Exception):
    """Someone must look. A run that meets one ends as `needs_human`."""

    def __init__(self, code: str, wanted: str, found: str, advice: str = "") -> None:
        self.code = code
        self.wanted = wanted
        self.found = found
        self.advice = advice
        self.message = f"Wanted {wanted}; found {found}." + (f" {advice}" if advice else "")
        super().__init__(self.message)
