"""Follows an outside developer's output: events as it comes, and at the end a report or the cause of a failure."""

import contextlib
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from nexforge.base.clock import AwakeClock
from nexforge.base.text import clip
from nexforge.display.marker_lines import MET
from nexforge.events import Emit, Event, Notice, Output, Replied, TextPiece, ToolFinished, ToolStarted, Usage
from nexforge.goal.roles.outside import formats
from nexforge.system.output import Collector, terse

MAX_LINE_BYTES = 8_000_000
MAX_SHOWN_CHARACTERS = 100_000  # between two flushes
MAX_REPORT_CHARACTERS = 20_000  # of an agent's last message
TAIL_CHARACTERS = 4000  # of plain output
MAX_EVIDENCE_LINES = 400
STDOUT, STDERR = 1, 2


class OutputReader(Collector):
    """The reader of one run's output, which turns it into events and a report."""

    def __init__(self, name: str, format_: formats.Format, mask: Callable[[str], str], emit: Emit) -> None:
        super().__init__(kept_bytes=0)
        self._name, self._format, self._mask, self._emit = name, format_, mask, emit
        self._begun = {STDOUT: bytearray(), STDERR: bytearray()}  # each open pipe's unfinished line
        self._tails = {STDOUT: "", STDERR: ""}
        self._unshown: list[str] = []
        self._tools: dict[str, str] = {}
        self._speech = self._message = self.error = ""
        self._evidence: dict[str, str] = {}  # the last `MET` line for each requirement
        self._has_billed = False
        self.silence = AwakeClock()  # since it last printed anything

    @property
    def report(self) -> str:
        """With every line that names evidence, also one that came before the part which is kept."""
        report = self._message or self._tails[STDOUT].strip() or self._tails[STDERR].strip()
        return "\n".join([report, *(line for line in self._evidence.values() if line not in report)])

    @property
    def last_words(self) -> str:
        return self._tails[STDERR].strip() or self.report

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.silence, begun = AwakeClock(), self._begun[fd]
        ended, newline, rest = data.rpartition(b"\n")
        if newline or len(begun) > MAX_LINE_BYTES:
            self._read(fd, begun + ended)
            begun.clear()
        begun += rest

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if rest := self._begun.pop(fd, None):
            self._read(fd, rest)
        if not self._begun:
            self.drained.set()

    def flush(self) -> None:
        """Plain lines are shown in lots, so that a flood cannot hold the screen up."""
        text, self._unshown = "\n".join(self._unshown), []
        if text.strip():
            self._emit(Output("developer", clip(text, MAX_SHOWN_CHARACTERS)))

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            self.flush()
            match event:
                case TextPiece(_, text):
                    self._speech, self.error = self._speech + text, ""
                case Replied():
                    self._end_speech()
                    continue
                case ToolStarted(_, call, tool):
                    self._end_speech()
                    self._tools[call] = tool
                case ToolFinished(_, call):
                    event = replace(event, tool=self._tools.pop(call, ""))
                case Usage():
                    event, self._has_billed = replace(event, model=self._name), True
                case Notice(text, "error"):
                    self.error, event = text, Output("developer", text)
            self._emit(event)

    def finish(self) -> None:
        self.flush()
        self._end_speech()
        if not self._has_billed:  # so that no total is taken for the whole bill
            self.take([formats.spent(None)])

    def _end_speech(self) -> None:
        speech, self._speech = self._mask(self._speech).strip(), ""
        if speech:
            self._note_evidence(speech)
            self._message = clip(speech, MAX_REPORT_CHARACTERS)
            self._emit(Replied("developer", speech, final=False))

    def _read(self, fd: int, data: bytearray) -> None:
        plain = []
        for line in self._mask(data.decode(errors="replace")).split("\n"):
            events = None
            if fd == STDOUT and line.startswith("{"):
                with contextlib.suppress(ValueError, RecursionError):
                    events = list(self._format(msgspec.json.decode(line)))
            if events is None or (not events and self._format is formats.any_program):
                plain.append(line)
            else:
                self._note(fd, plain)
                self.take(events)
                plain = []
        self._note(fd, plain)

    def _note_evidence(self, text: str) -> None:
        for line in text.split("\n") if "MET" in text else ():
            found = MET.match(line[:MAX_REPORT_CHARACTERS])
            if found and len(self._evidence) < MAX_EVIDENCE_LINES:
                self._evidence[found["numbers"]] = found[0].strip()

    def _note(self, fd: int, lines: list[str]) -> None:
        if lines:
            text = terse("\n".join(lines))
            self._note_evidence("\n".join(lines))
            self._unshown.append(text)
            self._tails[fd] = f"{self._tails[fd]}\n{text}"[-TAIL_CHARACTERS:]
