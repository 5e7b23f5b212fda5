"""The checks of `corebank doctor`. None signs on, migrates a database or makes a key."""
