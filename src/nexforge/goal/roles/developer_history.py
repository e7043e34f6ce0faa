"""`developer.jsonl`: the developer's conversation, stored step by step, so that a killed turn is not paid for twice."""

import re

from msgspec import Struct

from nexforge.agent.history import Restartable
from nexforge.base.prompts import prompt
from nexforge.goal.store.json_lines import JsonLines, read_records
from nexforge.providers.messages import AssistantMessage, Message, ToolMessage, UserMessage, characters_in

TRANSCRIPT = "developer.jsonl"
TRANSCRIPT_VERSION = 1

_READS = re.compile(r'(?:"|;|&&|\\n)\s*(?:cat|sed|head|tail|grep|rg) ')  # at a command's start, and not behind a pipe


class _Header(Struct, tag="transcript"):
    version: int


class _Briefed(Struct, tag="briefed", omit_defaults=True):
    round: int
    text: str
    fresh: bool  # nothing before it is sent any more
    handoff: str = ""  # with one, the round goes on


class DeveloperHistory(Restartable):
    """The developer's conversation, which is stored as it grows."""

    def __init__(self, file: JsonLines) -> None:
        super().__init__()
        self.round = 0
        self.tried_new = False  # this round has a tool call that no earlier one had
        self.briefing = ""  # for this round in a fresh context
        self._told: list[str] = []  # in this round since its briefing: guidance, and word of a rollback
        self._calls: set[int] = set()
        self._file = file
        if not file.path.stat().st_size:
            self._file.append(_Header(TRANSCRIPT_VERSION))
        for record in read_records(file.path, _Header | _Briefed | Message, TRANSCRIPT_VERSION):
            self._take_in(record)

    @property
    def characters(self) -> int:
        return sum(map(characters_in, self.messages))

    @property
    def characters_of_files(self) -> int:
        """What it has read or written of the project. Unlike a command's output, that is of use in a later round."""
        calls = (call for each in self.messages if isinstance(each, AssistantMessage) for call in each.calls)
        about_files = {call.id: call for call in calls if call.name != "run_shell" or _READS.search(call.arguments)}
        results = (each for each in self.messages if isinstance(each, ToolMessage) and each.call_id in about_files)
        return sum(len(each.text) + len(about_files[each.call_id].arguments) for each in results)

    def brief(self, round_: int, text: str, fresh: bool) -> None:
        self._store(_Briefed(round_, text, fresh))

    def add(self, message: Message) -> None:
        self._store(message)

    def opening(self, handoff: str, tokens: float) -> str:
        return "\n\n".join([self.briefing, *self._told, handoff, prompt("context/go_on")])

    def start_afresh(self, opening: str, handoff: str) -> None:
        self._store(_Briefed(self.round, opening, True, handoff))

    def _store(self, record: _Briefed | Message) -> None:
        self._file.append(record, sync=False)
        self._take_in(record)

    def _take_in(self, record: _Header | _Briefed | Message) -> None:
        if isinstance(record, _Briefed):
            if not record.handoff:
                self.round, self.tried_new, self._told = record.round, False, []
            if record.fresh:
                self.messages, self.handoff = [], record.handoff
                self.forget_count()
            self.messages.append(UserMessage(record.text))
        elif not isinstance(record, _Header):
            self.messages.append(record)
            if isinstance(record, UserMessage) and record.text:
                self._told.append(record.text)
            calls = set()
            if isinstance(record, AssistantMessage):
                calls = {hash((call.name, call.arguments)) for call in record.calls}
            self.tried_new |= not calls <= self._calls
            self._calls |= calls
