"""Keeps a tool call that is written as text off the screen while it streams. The call gets a line of its own."""

from nexforge.events import Emit, Event, Role, TextPiece

_OPENING_CALL = "<tool_call>"
_DEEPSEEK_MARKUP = ("<｜DSML", "<｜｜DSML", "<|DSML", "<||DSML", "</｜DSML", "</｜｜DSML")


class HeldCalls:
    """A filter on one reply's events, which holds the text back from where a call begins."""

    def __init__(self, role: Role, emit: Emit, has_tools_as_text: bool) -> None:
        self._role, self._emit = role, emit
        self._may_open_as_call = has_tools_as_text
        self._held = ""
        self._is_call = False

    def __call__(self, event: Event) -> None:
        if not isinstance(event, TextPiece):
            self._emit(event)
            return
        self._held += event.text
        if not self._is_call:
            self._pass_on(self._start_of_call())

    def release(self) -> None:
        """For a reply that turned out to hold no call."""
        self._pass_on(len(self._held))

    def _start_of_call(self) -> int:
        """Or of what may yet become one."""
        if self._may_open_as_call and _OPENING_CALL.startswith(self._held.lstrip()[: len(_OPENING_CALL)]):
            self._is_call = self._held.lstrip().startswith(_OPENING_CALL)
            return 0
        self._may_open_as_call = False
        position = -1
        while (position := self._held.find("<", position + 1)) >= 0:
            rest = self._held[position : position + 10]
            self._is_call = rest.startswith(_DEEPSEEK_MARKUP)
            if self._is_call or any(markup.startswith(rest) for markup in _DEEPSEEK_MARKUP):
                return position
        return len(self._held)

    def _pass_on(self, length: int) -> None:
        text, self._held = self._held[:length], self._held[length:]
        if text:
            self._emit(TextPiece(self._role, text))
