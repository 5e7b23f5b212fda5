"""Workflows: capabilities composed with `call`, `for_each` and `when`, with no model and no code.

A file is read as a `schema.Workflow`, and `checks` joins it to its capabilities as a `program.Program`.
The `interpreter` walks a program. It stores nothing: the service keeps each call as a run of its own.
"""
