"""The operator's console: static pages in `assets/`, and the routes under `/console` that feed them.

Those routes serve these pages alone, and may change with them. Programs use `/v1`.
"""
