"""Triton with our devices as its driver. Its package is imported only once it is needed."""
