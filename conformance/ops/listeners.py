"""Who is told how each `verify_op` ends. The pytest plugin can import this at no cost."""

from collections.abc import Callable
from typing import Any

LISTENERS: list[Callable[[Any], None]] = []
"""Each gets the verdict, or the error."""
