"""Notices a model that makes the same failing call again and again."""

import re
from collections import Counter

from nexforge.agent.toolbox import FAILED, Toolbox
from nexforge.providers.messages import ToolCall, ToolMessage

WARN_AT, INTERRUPT_AT = 3, 5
_TIMES_AND_ADDRESSES = re.compile(r"\d+[.:]\d+|\d+ ?ms|0x[0-9a-f]+|\d{3,}")


class Repeats:
    def __init__(self, toolbox: Toolbox) -> None:
        self._changing = {tool.name for tool in toolbox.tools if not tool.access.only_reads}
        self._failures: Counter[int] = Counter()

    def count(self, call: ToolCall, result: ToolMessage) -> int:
        """How often this call has failed in this way since an edit or a command last succeeded."""
        if not result.text.startswith(FAILED):
            if call.name in self._changing:
                self._failures.clear()
            return 0
        failure = hash((call.name, call.arguments, _TIMES_AND_ADDRESSES.sub("", result.text)))
        self._failures[failure] += 1
        return self._failures[failure]
