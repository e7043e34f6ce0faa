"""Time for which this program was awake. On some systems the monotonic clock runs on while the machine sleeps."""

import time

LONGEST_STEP = 2.0  # seconds. Whoever uses the clock reads it more often than this


class AwakeClock:
    """A clock of the seconds awake since it was made.

    A long gap between two readings was a sleep, and does not count.
    """

    def __init__(self) -> None:
        self.has_slept = False
        self._seconds, self._last, self._last_on_wall = 0.0, time.monotonic(), time.time()

    def read(self) -> float:
        now, on_wall = time.monotonic(), time.time()
        self.has_slept |= max(now - self._last, on_wall - self._last_on_wall) > LONGEST_STEP
        if now - self._last <= LONGEST_STEP:
            self._seconds += now - self._last
        self._last, self._last_on_wall = now, on_wall
        return self._seconds
