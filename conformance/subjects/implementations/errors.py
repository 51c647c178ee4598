"""The ways in which a call to an implementation can go unanswered."""

from collections.abc import Iterable

from encoder.errors import BadInput
from reports.results import Result


class Declined(Exception):
    """The implementation refused a call. Whether it may is for the caller to say."""


class NotOffered(Exception):
    """It lacks a function, or does not claim what a gate would hold it to."""


class ImplementationFailed(AssertionError):
    """It crashed, hung, or refused what it must build. That fails the example."""


class CallTimedOut(ImplementationFailed):
    pass


class BadImplementation(BadInput):
    """It cannot be loaded, or what it returned is no answer to the call."""


def require_good_input(results: Iterable[Result]) -> None:
    """Raises the first answer that was none as one message, however many gates it failed."""
    for each in results:
        if each.bad_input:
            raise BadImplementation(each.reason.partition("\n")[0])
