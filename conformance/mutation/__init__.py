"""Measuring the suite: change one thing in a reference kernel, and see whether a gate notices."""
