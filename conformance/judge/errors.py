"""Whose problem an exception is: the user's, the machine's, or else ours."""

from conformance.gpu.errors import GpuUnavailable
from conformance.subjects.implementations.errors import Declined, NotOffered
from encoder.errors import BadInput
from encoder.vendor import ToolMissing
from reports.errors import BadRecord


class SuiteBrokeOff(RuntimeError):
    """pytest ended before the gates did, so those that passed prove nothing."""


INPUT_ERRORS = (BadInput, BadRecord, OSError)
"""The user's file, argument or option cannot be used."""
COULD_NOT_RUN_ERRORS = (GpuUnavailable, ToolMissing, SuiteBrokeOff, NotOffered, Declined)
"""The work could not be done here. An exception in neither tuple is a bug in sassgate."""
