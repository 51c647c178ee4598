"""Benchmarks: kernels on a GPU against their peers, our own tools on the CPU, and counts."""
