"""The static hazard check: bugs of timing, which give the right answer in a simulator."""

from encoder.hazards.check import find_hazards
from encoder.hazards.finding import Finding

__all__ = ["Finding", "find_hazards"]
