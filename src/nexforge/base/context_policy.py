"""The context policy: usage in, advice out. Our own agents and other agents' hooks both follow it.

A hook loads this, so it imports nothing.
"""

WARNING_LEFT, CRITICAL_LEFT = 35, 25  # percent of the window
CALLS_BETWEEN_WARNINGS = 5
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 1, 99
SEGMENTS = 10

CALM, WARNING, CRITICAL = 0, 1, 2
_COLOURS = ((100 - CRITICAL_LEFT, "red"), (100 - WARNING_LEFT, "orange"), (50, "yellow"), (0, "green"))


def threshold_in(text: str) -> int | None:
    """None unless it is a whole number in range."""
    is_valid = text.isdecimal() and len(text) <= 3 and LOWEST_THRESHOLD <= int(text) <= HIGHEST_THRESHOLD
    return int(text) if is_valid else None


class Fill:
    """How much of a window is used, in any one unit."""

    def __init__(self, used: float, window: float) -> None:
        self.used, self.window = used, window

    @property
    def percent(self) -> int:
        """Rounded down, so that the number never reaches a mark before the colour does."""
        return max(0, min(int(100 * self.used / self.window), 100))

    @property
    def level(self) -> int:
        if self.percent >= 100 - CRITICAL_LEFT:
            return CRITICAL
        return WARNING if self.percent >= 100 - WARNING_LEFT else CALM

    @property
    def colour(self) -> str:
        return next(name for start, name in _COLOURS if self.percent >= start)

    @property
    def bar(self) -> tuple[str, str]:
        """The full segments, and the empty ones."""
        full = self.percent * SEGMENTS // 100
        return "█" * full, "░" * (SEGMENTS - full)

    def is_past(self, threshold: int) -> bool:
        return 100 * self.used > threshold * self.window


class Warner:
    """The timing of warnings: the first comes at once, a repeat waits, and a rise in level does not."""

    def __init__(self, level: int = CALM, calls: int = 0) -> None:
        self.level, self.calls = level, calls  # the last one seen, and the tool calls since the last warning

    def advise(self, fill: Fill, calls: int) -> int:
        """The level to tell the model of, after this many more tool calls. `CALM` is to say nothing."""
        is_due = fill.level > self.level or self.calls + calls >= CALLS_BETWEEN_WARNINGS
        self.level, self.calls = fill.level, 0 if is_due else self.calls + calls
        return fill.level if is_due else CALM
