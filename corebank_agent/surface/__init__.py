"""What a run acts through, whichever kind of program is behind it."""
