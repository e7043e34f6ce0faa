"""Notices a model that goes round in circles."""

import math
import re
from collections import Counter

from nexforge.agent.toolbox import Toolbox
from nexforge.providers.messages import ToolCall, ToolMessage
from nexforge.tools.changes import NO_CHANGE
from nexforge.tools.tool import Access

WARN_AT, INTERRUPT_AT = 3, 5
MAX_CIRCLES = 12  # of a call that succeeds and changes nothing
MAX_MISFIRES = 12  # calls in a row that fail, however they differ, short of a command's own exit code
MAX_CRAMPED_REPEATS = 3  # of any calls in one turn. A small model that has begun to circle does not stop
_TIMES_AND_ADDRESSES = re.compile(r"\d+[.:]\d+|\d+ ?ms|0x[0-9a-f]+|\d{3,}")


class Repeats:
    """A count of one turn's tool calls that failed or brought nothing new."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._access = {tool.name: tool.access for tool in toolbox.tools}
        self._seen: Counter[int] = Counter()
        self._failed_calls = 0
        self._commands: set[int] = set()  # that succeeded since the last edit, each with its output
        self._repeats_left = MAX_CRAMPED_REPEATS if toolbox.has_small_window else math.inf
        self.repeated_tool = ""  # of the last call, if it brought nothing new
        self.is_stuck = False  # without one call that keeps failing, so it can still say where it stands

    def count(self, call: ToolCall, result: ToolMessage) -> int:
        """How often this call has had this outcome since an edit, a command or a wait last did something."""
        access, has_failed = self._access.get(call.name), result.has_failed
        wrote_nothing = access is Access.WRITE and result.text.startswith(NO_CHANGE)
        self.repeated_tool = ""
        self._failed_calls = self._failed_calls + 1 if has_failed and access is not Access.RUN else 0
        self.is_stuck |= self._failed_calls >= MAX_MISFIRES
        if not has_failed and access is not Access.READ and not wrote_nothing:
            if access is not Access.FETCH:
                self._seen.clear()
            self._note_success(call, result, access)
            return 0
        text = _TIMES_AND_ADDRESSES.sub("", result.text) if has_failed else result.text
        outcome = hash((call.name, call.arguments, text, result.images))
        self._seen[outcome] += 1
        is_repeat = self._seen[outcome] > 1 or wrote_nothing
        self.is_stuck |= self._seen[outcome] >= MAX_CIRCLES
        if is_repeat:
            self._note_repeat(call)
        return self._seen[outcome]

    def _note_success(self, call: ToolCall, result: ToolMessage, access: Access | None) -> None:
        """A command may change something or poll, so its repeats count only against a small model."""
        if access is Access.WRITE:
            self._commands.clear()
        elif access is Access.RUN:
            if (outcome := hash((call.arguments, result.text))) in self._commands:
                self._note_repeat(call)
            self._commands.add(outcome)

    def _note_repeat(self, call: ToolCall) -> None:
        self._repeats_left -= 1
        self.repeated_tool = call.name
        self.is_stuck |= self._repeats_left <= 0
