"""A goal's events, numbered and handed to any number of readers."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import TypeVar

from msgspec.structs import replace

from nexforge.base.wording import t
from nexforge.events import Emit, Event, GoalResult, Notice

MAX_KEPT_EVENTS = 5000  # for a reader that comes late. One that is reading misses nothing, however slow it is
# A run's numbers begin at this many times the facts in its journal. So they rise even if its events are lost.
NUMBERS_PER_FACT = 1_000_000

AnyEvent = TypeVar("AnyEvent", bound=Event)


class EventStream:
    """The events of one run of a goal. What is added before `begin` waits for the goal's id."""

    def __init__(self) -> None:
        self.early: list[Event] = []
        self._goal_id: str | None = None
        self._last_seq = self._dropped_up_to = 0
        self._kept: deque[Event] = deque()
        self._readers: set[asyncio.Queue[Event | None]] = set()
        self._is_closed = False
        self._has_told_of_loss = False
        self.store: Emit = lambda event: None
        self.observe: Emit = lambda event: None

    @property
    def next_seq(self) -> int:
        return self._last_seq + 1

    def begin(self, goal_id: str, facts_so_far: int, last_stored: int) -> None:
        self._goal_id, self._last_seq = goal_id, max(self._last_seq, last_stored, facts_so_far * NUMBERS_PER_FACT)
        while self.early:
            self.add(self.early.pop(0))

    def add(self, event: Event) -> None:
        if self._goal_id is None:
            self.early.append(event)
        else:
            self.publish(event)

    def numbered(self, event: AnyEvent) -> AnyEvent:
        self._last_seq += 1
        return replace(event, id=self._goal_id, seq=self._last_seq)

    def publish(self, event: AnyEvent) -> AnyEvent:
        event = self.numbered(event)
        failure = self._try_to_store(event)
        self.observe(event)
        self._kept.append(event)
        if len(self._kept) > MAX_KEPT_EVENTS:
            self._dropped_up_to = self._kept.popleft().seq
        for reader in self._readers:
            reader.put_nowait(event)
        if failure and not (self._has_told_of_loss or isinstance(event, GoalResult)):
            self._has_told_of_loss = True
            self.publish(Notice(t("goal.events_not_stored", error=failure), "warning", "events_dropped"))
        return event

    def _try_to_store(self, event: Event) -> str:
        try:
            self.store(event)
        except OSError as error:
            return error.strerror or str(error)
        return ""

    def close(self) -> None:
        self._is_closed = True
        for reader in self._readers:
            reader.put_nowait(None)

    async def read(self, after: int) -> AsyncIterator[Event]:
        reader: asyncio.Queue[Event | None] = asyncio.Queue()
        if self._dropped_up_to:
            notice = Notice(t("goal.events_dropped", count=f"{MAX_KEPT_EVENTS:,}"), "warning", "events_dropped")
            reader.put_nowait(replace(notice, id=self._goal_id, seq=self._dropped_up_to))
        for kept in self._kept:
            reader.put_nowait(kept)
        if self._is_closed:
            reader.put_nowait(None)
        self._readers.add(reader)
        try:
            while (event := await reader.get()) is not None:
                if event.seq > after:
                    yield event
        finally:
            self._readers.discard(reader)
