"""Puts the output of loops that ran all their trips at once back into the order of the trips."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

Place = tuple[int, ...]
_SERIALS = count()
LEFT = -1  # in place of the number of a STOP: the trip leaves its loop


@dataclass
class Event:
    """One statement at one point."""

    member: Place  # of a vmap; empty if it is the same in all
    trips: Place  # along each loop that has not released it yet
    happen: Callable[[Spool, Place], None] | None
    stop: int = 0  # the number of a STOP
    serial: int = field(default_factory=_SERIALS.__next__)


class Spool:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self._items: list[tuple[Place, Sequence[Any]]] = []

    def release(self, axis: int, axes: int, backwards: bool) -> None:
        """A loop has ended. Its events are the last ones, and only they still have all `axes`."""
        start = len(self.events)
        while start and len(self.events[start - 1].trips) == axes:
            start -= 1
        self.events[start:] = sorted(self.events[start:], key=lambda event: event.trips[axis], reverse=backwards)
        for event in self.events[start:]:
            event.trips = event.trips[:axis] + event.trips[axis + 1 :]

    def flush(self, cut: bool = False) -> dict[Place, int]:
        """Let the events happen up to the first STOP of each member, and return those STOPs.

        With `cut`, a STOP ended an open loop for all points, so what was computed after it means nothing.
        """
        events, self.events = self.events, []
        limits: dict[Place, int] = {}
        left: set[Place] = set()
        for event in events if cut else ():
            if event.stop == LEFT:
                left.add(event.member)
            elif event.stop and left.isdisjoint([event.member, ()]):
                limits[event.member] = min(event.serial, limits.get(event.member, event.serial))
        stops: dict[Place, int] = {}
        for event in events:
            if event.member in stops or () in stops:
                continue
            if event.stop:
                stops[event.member] = event.stop
            elif event.happen and event.serial <= limits.get(event.member, event.serial):
                event.happen(self, event.member)
        return {member: number for member, number in stops.items() if number != LEFT}

    def gather(self, member: Place, items: Sequence[Any], first: bool) -> None:
        """Keep some items of a statement whose list has a length that the data chooses."""
        if first:
            self._items = [(other, old) for other, old in self._items if member and other not in (member, ())]
        self._items.append((member, items))

    def gathered(self, member: Place) -> list[list[Any]]:
        """The whole list of such a statement, for each member that `member` stands for."""
        members = [member] if member else sorted({other for other, _ in self._items if other}) or [()]
        lists = [[x for other, items in self._items if other in (each, ()) for x in items] for each in members]
        self._items = [(other, items) for other, items in self._items if member and other != member]
        return lists


SPOOLS: defaultdict[int, Spool] = defaultdict(Spool)  # under shard_map each device has its own
