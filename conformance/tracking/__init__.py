"""Benchmarks that need no GPU, and the record that every benchmark leaves."""
