"""NVIDIA machine code as text, as instructions and as bytes. It is exact, or it is refused."""

from encoder.binary import Binary, Parameter
from encoder.errors import EncodingError
from encoder.hazards import Finding, find_hazards
from encoder.text.program import assemble, disassemble

__all__ = [
    "Binary",
    "EncodingError",
    "Finding",
    "Parameter",
    "assemble",
    "disassemble",
    "find_hazards",
]
