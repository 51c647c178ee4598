"""Fuzzing: the suite's own properties, in rounds, until a budget is spent."""
