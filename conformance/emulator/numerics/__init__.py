"""Floating-point arithmetic, bit for bit as the hardware does it."""
