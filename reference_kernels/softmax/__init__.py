"""Softmax over rows, forward and backward."""
