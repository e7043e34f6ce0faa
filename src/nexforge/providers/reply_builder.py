"""What building a reply from a stream means in every dialect: its text, its calls, its limits and how it ended."""

import os
from abc import ABC, abstractmethod

from msgspec import Struct, field

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.events import Emit, Role, TextPiece, ThinkingPiece
from nexforge.providers.failures import Fault, ModelError
from nexforge.providers.messages import AssistantMessage, ToolCall
from nexforge.providers.token_counts import TokenCounts

MAX_REPLY_BYTES = 8_000_000
LONGEST_REPEATED_TEXT = 1500  # characters
REPETITIONS = 4
SHORTEST_RUN = 1000  # characters, so that a ruler or a short table of zeros is none
LOOK_EVERY = 200
TRIES_FOR_AN_UNKNOWN_ENDING = 3

# The reasons for which servers end a reply. Any other is not taken for a finished answer.
_FINISHED = {
    "stop",
    "tool_calls",
    "function_call",
    "end_turn",
    "tool_use",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
    "completed",
}
_CUT_OFF = {"length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_BROKEN = {"insufficient_system_resource", "network_error", "error", "abort", "aborted"}
_FILTERED = {"content_filter", "refusal", "sensitive", "safety", "recitation", "prohibited_content"}


def new_call_id() -> str:
    return f"call_{os.urandom(6).hex()}"


class OpenCall(Struct):
    """A tool call whose arguments are still arriving."""

    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyBuilder(ABC):
    """One reply, as far as its stream has come. Each dialect has a kind of its own."""

    def __init__(self, role: Role, emit: Emit, may_run_away: bool = False) -> None:
        self._role, self._emit = role, emit
        self._runaway = RepetitionDetector() if may_run_away else None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[OpenCall] = []
        self.finish_reason = ""
        self.counts: TokenCounts | None = None
        self.bytes_written = 0
        self._bytes_kept = 0  # of opaque data, which is no tokens

    def add(self, data: bytes) -> None:
        """One event of the stream, or the whole reply of a server that does not stream."""
        try:
            self._take(data)
        except (ValueError, RecursionError):
            sample = one_line(data.decode(errors="replace"), 200)
            raise ModelError(Fault.PASSING, t("provider.garbled", sample=sample)) from None
        if self.bytes_written + self._bytes_kept > MAX_REPLY_BYTES:
            raise ModelError(Fault.REJECTED, t("provider.endless", limit=f"{MAX_REPLY_BYTES:,}"))

    def note_end_mark(self, reply_cap: int) -> None:
        """The stream said `[DONE]`, which by itself does not show that the model finished."""
        return

    def message(self) -> AssistantMessage:
        """The reply, if the model really finished it."""
        reason = self.finish_reason.lower()
        if not reason:
            raise ModelError(Fault.PASSING, t("provider.unfinished"))
        if reason not in _FINISHED | _CUT_OFF:
            cause = t("provider.stopped_early", reason=one_line(self.finish_reason, 80))
            most_tries = 0 if reason in _BROKEN else TRIES_FOR_AN_UNKNOWN_ENDING
            raise ModelError(Fault.REFUSED if reason in _FILTERED else Fault.PASSING, cause, most_tries=most_tries)
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            call.id = call.id if call.id and call.id not in calls else new_call_id()
            calls[call.id] = ToolCall(call.id, call.name, "".join(call.arguments))
        plain = AssistantMessage(
            "".join(self._text), "".join(self._reasoning), calls=tuple(calls.values()), cut_off=reason in _CUT_OFF
        )
        return self._completed(plain)

    @abstractmethod
    def _take(self, data: bytes) -> None:
        """Raises `ValueError` for what it cannot read, and `ServerError` for an error inside the reply."""

    @abstractmethod
    def _completed(self, message: AssistantMessage) -> AssistantMessage:
        """With what this dialect must get back."""

    def _note_written(self, piece: str) -> None:
        self.bytes_written += len(piece.encode())
        if self._runaway and self._runaway.is_reached_with(piece):
            raise ModelError(Fault.REJECTED, t("provider.runaway"))

    def _write(self, reasoning: str, text: str) -> None:
        self._note_written(reasoning + text)
        if reasoning:
            self._reasoning.append(reasoning)
            self._emit(ThinkingPiece(self._role, reasoning))
        if text:
            self._text.append(text)
            self._emit(TextPiece(self._role, text))


class RepetitionDetector:
    """A watcher of one streaming reply, for text that repeats without end."""

    def __init__(self) -> None:
        self._tail, self._unseen = "", 0

    def is_reached_with(self, piece: str) -> bool:
        tail = self._tail = (self._tail + piece)[-LONGEST_REPEATED_TEXT * REPETITIONS :]
        self._unseen += len(piece)
        if self._unseen < LOOK_EVERY:
            return False
        self._unseen = 0
        runs = ((size, max(size * REPETITIONS, SHORTEST_RUN)) for size in range(1, LONGEST_REPEATED_TEXT + 1))
        return any(run <= len(tail) and tail[-run:-size] == tail[size - run :] for size, run in runs)
