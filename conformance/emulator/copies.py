"""Asynchronous copies that are still in flight.

The data of a copy lands at once, but its words stay out of bounds until the thread that issued it
has committed it to a group and waited for that group.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.emulator.memory import Access
from conformance.emulator.values import Array, Mask
from encoder.control import SCOREBOARDS

_UNCOMMITTED = -1


@dataclass
class _Copy:
    """`board` and `group` say, for each lane, where the copy was committed."""

    at: int
    access: Access
    board: Array
    group: Array


class Copies:
    def __init__(self, lanes: int, shared_words: int) -> None:
        self._groups = np.zeros((len(SCOREBOARDS), lanes), np.int32)
        self._issued_by = np.zeros(shared_words, np.int32)  # the instruction + 1, or 0
        self.pending: list[_Copy] = []

    def in_flight(self, access: Access) -> tuple[int, int] | None:
        """A position in the access that touches a word in flight, and the copy's instruction."""
        if not self.pending:
            return None
        access = access.in_words()
        for word in range(access.span):
            issued_by = self._issued_by[access.cells + word]
            if issued_by.any():
                position = int(issued_by.argmax())
                return position, int(issued_by[position]) - 1
        return None

    def issue(self, at: int, access: Access) -> None:
        self._mark(access, at + 1)
        nowhere = np.full(len(access.lanes), _UNCOMMITTED)
        self.pending.append(_Copy(at, access, nowhere, nowhere.copy()))

    def commit(self, board: int, running: Mask) -> None:
        for copy in self.pending:
            joins = running[copy.access.lanes] & (copy.board == _UNCOMMITTED)
            copy.board[joins] = board
            copy.group[joins] = self._groups[board, copy.access.lanes[joins]]
        self._groups[board] += running

    def wait(self, board: int, groups_left: int, running: Mask) -> Iterator[tuple[int, Access]]:
        """The copies that this completes, each with its instruction."""
        for copy in self.pending:
            lanes, words, span, _ = copy.access
            old_enough = copy.group < self._groups[board, lanes] - groups_left
            done = running[lanes] & (copy.board == board) & old_enough
            if done.any():
                landed = Access(lanes[done], words[done], span)
                self._mark(landed, 0)
                copy.access = Access(lanes[~done], words[~done], span)
                copy.board, copy.group = copy.board[~done], copy.group[~done]
                yield copy.at, landed
        self.pending = [copy for copy in self.pending if len(copy.board)]

    def _mark(self, access: Access, value: int) -> None:
        for word in range(access.span):
            self._issued_by[access.cells + word] = value
