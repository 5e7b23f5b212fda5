"""The `local` planner, which needs no key, and the rules by which it ranks moves."""
