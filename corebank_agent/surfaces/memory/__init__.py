"""A surface for tests: plain HTML pages, held in memory and worked with no browser."""
