"""Time. A state change is an event that runs when the next call finds it due, so nothing sleeps or needs a thread."""

import heapq
import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .settings import Settings

Event = Callable[[], object]


class Timeline:
    def __init__(self, settings: Settings) -> None:
        self.offset = 0.0
        #: The present caller sees through eventual consistency.
        self.sees_all = False
        #: What each varied duration came to, in order.
        self.drawn: defaultdict[str, list[float]] = defaultdict(list)
        self._settings = settings
        self._events: list[tuple[float, int, Event]] = []
        self._order = itertools.count()
        self._draws: Counter[tuple[int, str]] = Counter()
        self._instant: list[Event] | None = None

    def now(self) -> float:
        return time.time() + self.offset

    def duration(self, name: str) -> float:
        """The nth draw of a name depends on the seed alone, however other calls interleave."""
        if self._instant is not None:
            return 0
        seconds, variation, seed = self._settings.durations[name], self._settings.variation, self._settings.seed
        if not variation:
            return seconds
        self._draws[seed, name] += 1
        seconds *= 1 + random.Random(f"{seed}/{name}/{self._draws[seed, name]}").uniform(-variation, variation)
        self.drawn[name].append(seconds)
        return seconds

    def after(self, name: str, event: Event) -> None:
        """Schedules the event for when the named duration has passed."""
        self.after_seconds(self.duration(name), event)

    def after_seconds(self, seconds: float, event: Event) -> None:
        if self._instant is None:
            heapq.heappush(self._events, (self.now() + seconds, next(self._order), event))
        else:
            self._instant.append(event)

    def settle(self) -> None:
        now = self.now()
        while self._events and self._events[0][0] <= now:
            heapq.heappop(self._events)[2]()

    @contextmanager
    def as_administrator(self, instant: bool) -> Iterator[None]:
        events: list[Event] = []
        self.sees_all, self._instant = True, events if instant else None
        try:
            yield
        finally:
            self.sees_all, self._instant = False, None
            for event in events:
                event()
