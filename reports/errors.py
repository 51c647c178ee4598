"""The error that a stored file causes."""


class BadRecord(ValueError):
    """A stored file is missing, damaged, too large, of another kind or of a later format."""
