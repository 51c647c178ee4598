"""Indexed row scatter: destination[ids[r]][c] += source[r][c]."""
