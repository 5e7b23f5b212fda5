"""The planner that needs no key, and the rules by which it ranks moves."""
