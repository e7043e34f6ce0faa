"""One chat on disk: JSON Lines, only ever appended to. A line break inside a value is escaped, so no content can
pass for a boundary."""

import codecs
import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from nexforge.agent.history import Restartable
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.handoffs import background
from nexforge.chat.session_lock import Release, take_lock
from nexforge.config.keys import Keys
from nexforge.display.figures import Meter
from nexforge.events import Emit, Notice, Usage
from nexforge.providers.messages import AssistantMessage, Message, UserMessage

SESSION_VERSION = 1
MAX_SESSION_BYTES = 500_000_000
MAX_HEADER_BYTES = 100_000
TITLE_CHARACTERS = 80


class Header(Struct, tag="session", omit_defaults=True):
    version: int
    project: str = ""  # its folder, for a list of every project's chats. Older chats do not say


class Titled(Struct, tag="title"):
    text: str


class Planned(Struct, tag="plan"):
    """The record that the last answer was given in plan mode."""


class Withdrawn(Struct, tag="withdrawn"):
    """The record that the user's last message was refused, and is not sent again."""


class Repaired(Struct, tag="repaired"):
    lines: int  # damaged lines above this one, which the user has been told of


class Restarted(Struct, tag="handoff", omit_defaults=True):
    """The record of a handoff. No message above it is sent any more."""

    handoff: str
    opening: str
    request: UserMessage | None = None  # that was being worked on


class Checkpoint(Struct, tag="checkpoint"):
    """The record of how the files stood before the user's next message."""

    snapshot: int


class Rewound(Struct, tag="rewound", omit_defaults=True):
    """The record of a `/rewind`."""

    kept_messages: int | None = None  # if the conversation went back
    files_before: int | None = None  # the snapshot from just before, if the files went back


class GoalStarted(Struct, tag="goal"):
    """The record that a goal was handed over in this chat."""

    id: str


Record = (
    Header | Titled | Planned | Withdrawn | Repaired | Restarted | Checkpoint | Rewound | GoalStarted | Usage | Message
)

_decode = msgspec.json.Decoder(Record).decode


class Session(Restartable):
    """One saved chat, read from its file if there is one. Only a window that has claimed it may add messages."""

    def __init__(self, path: Path, emit: Emit, project: str = "") -> None:
        super().__init__()
        self.path, self._emit, self._project = path, emit, project
        self.keys = Keys()  # whoever talks in it sets them
        self.meter = Meter()
        self.plan = ""
        self.goal_id = ""  # of the last goal that an editor's thread began
        self.request: UserMessage | None = None  # of the running turn
        self._carried: list[Message] = []
        self._start = 0  # of the messages that are still sent
        self._restarts: list[tuple[int, str, list[Message]]] = []  # each with `_start`, `handoff` and `_carried`
        self._plan_ends_at = 0  # in the messages
        self.checkpoints: dict[int, int] = {}  # by a message's place. One that has none came before any snapshot
        self.files_before_rewind: int | None = None
        self.damaged = 0  # lines that the user has not been told of
        self._all_damaged = 0
        self._title = ""
        self._release_lock: Release | None = None
        self._unsaved: list[bytes] = []
        self._has_warned = False
        for record in self._read():
            self._take_in(record)

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        first = next((each.text for each in self.messages if isinstance(each, UserMessage) and each.text), "")
        return self._title or one_line(first, TITLE_CHARACTERS) or t("session.untitled")

    @property
    def context(self) -> list[Message]:
        return self._carried + self.messages[self._start :]

    def add(self, message: Message) -> None:
        self.store(message)

    def background(self, tokens: float) -> str:
        said = [each.text for each in self.messages if isinstance(each, UserMessage) and each is not self.request]
        return background(list(filter(None, said)), self.plan, tokens)

    def opening(self, handoff: str, tokens: float) -> str:
        text = self.background(tokens) + handoff
        if self.request and not self.unanswered(self.request):
            return f"{text}\n\n{prompt('context/go_on')}\n\n# The request that you are working on"
        return f"{text}\n\n# The user goes on"

    def reopened(self, opening: str) -> list[Message]:
        return [UserMessage(opening), *filter(None, [self.request])]

    def start_afresh(self, opening: str, handoff: str) -> None:
        self.store(Restarted(handoff, opening, self.request))

    def unanswered(self, request: UserMessage) -> int:
        """How many messages there are from this one on, if the model has written none of them."""
        for count, message in enumerate(reversed(self.messages), 1):
            if message is request or isinstance(message, AssistantMessage):
                return count if message is request else 0
        return 0

    def store(self, record: Record) -> None:
        """A full disk does not end the chat: what could not be written goes with the next record."""
        self._take_in(record)
        self._unsaved.append(self.keys.mask_json(msgspec.json.encode(record)) + b"\n")
        try:
            if not self.path.exists():
                self.claim()
            self._append(b"".join(self._unsaved))
        except OSError as error:
            if not self._has_warned:
                self._emit(Notice(t("session.not_saved", path=self.path, error=error.strerror), "warning"))
            self._has_warned = True
        else:
            self._unsaved, self._has_warned = [], False

    def report_damage(self) -> None:
        if self.damaged:
            self._emit(Notice(t("session.repaired", count=self.damaged), "warning"))
            self.store(Repaired(self._all_damaged))

    def claim(self) -> bool:
        """False if another window has it. The system releases the lock when its process dies."""
        self._release_lock = self._release_lock or take_lock(self.path)
        return self._release_lock is not None

    def release(self) -> None:
        if self._release_lock:
            self._release_lock()
            self._release_lock = None

    def _append(self, lines: bytes) -> None:
        with open(self.path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                start = b"" if file.read(1) == b"\n" else b"\n"  # after a torn line
            else:
                start = msgspec.json.encode(Header(SESSION_VERSION, self._project)) + b"\n"
            data = memoryview(start + lines)
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)  # or its whole lines would be there twice
                raise

    def _read(self) -> Iterator[Record]:
        if not self.path.exists():
            return
        if self.path.stat().st_size > MAX_SESSION_BYTES:
            raise UserError(t("file.too_large", path=self.path, limit=f"{MAX_SESSION_BYTES:,}"))
        with self.path.open("rb") as file:
            for line in file:
                # An editor may add a BOM, and a power cut leaves zeros.
                if line := line.removeprefix(b"\xef\xbb\xbf").strip(b"\0 \r\n"):
                    try:
                        yield _decode(line)
                    except (ValueError, RecursionError):
                        self.damaged += 1
                        self._all_damaged += 1

    def _take_in(self, record: Record) -> None:
        match record:
            case Header(version):
                if version > SESSION_VERSION:
                    raise UserError(t("file.newer", path=self.path), "newer_format")
            case Titled(text):
                self._title = text
            case GoalStarted(goal_id):
                self.goal_id = goal_id
            case Planned():
                self.plan = self.messages[-1].text if self.messages else ""
                self._plan_ends_at = len(self.messages)
            case Withdrawn():
                if self.messages and isinstance(self.messages[-1], UserMessage):
                    self.messages.pop()
                if self._start > len(self.messages):
                    self._start, self._carried = len(self.messages), self._carried[:1]
            case Restarted(handoff, opening, request):
                self.handoff, self._start = handoff, len(self.messages)
                self._carried = [UserMessage(opening), *filter(None, [request])]
                self._restarts.append((self._start, handoff, self._carried))
                self.forget_count()
            case Checkpoint(snapshot):
                self.checkpoints[len(self.messages)] = snapshot
            case Rewound(kept, files_before):
                self.files_before_rewind = self.files_before_rewind if files_before is None else files_before
                if kept is not None:
                    self._keep_only(kept)
            case Repaired(lines):
                self.damaged = max(self._all_damaged - lines, 0)
            case Usage():
                self.meter.add(record)
                is_counted = record.prompt_tokens and not (record.estimated or record.second_context)
                if is_counted:  # `note_count` would copy the context for each
                    self.counted = record.prompt_tokens, len(self._carried) + len(self.messages) - self._start
            case _:
                self.messages.append(record)

    def _keep_only(self, count: int) -> None:
        """A handoff or a plan that came later goes too."""
        del self.messages[count:]
        self._restarts = [each for each in self._restarts if each[0] <= count]
        self._start, self.handoff, self._carried = self._restarts[-1] if self._restarts else (0, "", [])
        self.checkpoints = {place: snapshot for place, snapshot in self.checkpoints.items() if place < count}
        self.plan = self.plan if self._plan_ends_at <= count else ""
        self.forget_count()


def project_of(path: Path) -> str:
    """Empty if the saved chat does not say."""
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        return msgspec.json.decode(file.readline(MAX_HEADER_BYTES).removeprefix(codecs.BOM_UTF8), type=Header).project
    return ""


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
