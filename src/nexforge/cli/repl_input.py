"""Where the REPL's lines come from: a terminal with editing and completion, or a pipe."""

import io
import os
import select
import sys
from collections.abc import Callable, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import DummyHistory, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.patch_stdout import patch_stdout

from nexforge.base.errors import UserError
from nexforge.base.text import decode, unix_lines, visible
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.chat.completion import FileNames, open_mention
from nexforge.chat.conversation import MAX_MESSAGE_CHARACTERS
from nexforge.chat.dropped_images import with_images_mentioned
from nexforge.chat.typed import holds_key


class _Interrupted(Exception):
    """Ctrl+C at the prompt. A KeyboardInterrupt would end the event loop."""


class _History(InMemoryHistory):
    def append_string(self, string: str) -> None:
        if not holds_key(string):
            super().append_string(string)


class _Completer(Completer):
    def __init__(self, commands: Callable[[], list[str]], files: FileNames) -> None:
        self._commands, self._files = commands, files

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if mention := open_mention(typed):
            return [Completion(name, -len(mention)) for name in self._files.mentions_for(mention)]
        return [Completion(name, -len(typed)) for name in self._commands() if typed and name.startswith(typed.lower())]


def _paste(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    buffer.insert_text(with_images_mentioned(unix_lines(event.data), buffer.document.text_before_cursor))


class Keyboard:
    """The REPL's input from a terminal."""

    can_ask = True

    def __init__(self, commands: Callable[[], list[str]], files: FileNames, next_mode: Callable[[], None]) -> None:
        self.draft = ""  # with which the next prompt begins
        self._typed_ahead: list[str] = []
        keys = KeyBindings()
        keys.add("s-tab")(lambda event: next_mode())
        keys.add(Keys.BracketedPaste)(_paste)
        keys.add("c-j")(lambda event: event.current_buffer.newline(copy_margin=False))
        keys.add("f3")(lambda event: event.current_buffer.open_in_editor())
        self._prompt = PromptSession[str](
            history=_History(),
            completer=_Completer(commands, files),
            complete_while_typing=False,  # the link may be slow
            key_bindings=keys,
            tempfile_suffix=".md",
            interrupt_exception=_Interrupted,
            enable_suspend=True,
        )

    async def read(self, lead: Callable[[], str]) -> str | None:
        """None at the end of input."""
        draft, self.draft = self.draft, ""
        return await self._from(self._prompt, lead, draft)

    async def ask(self, question: str, secret: bool = False, value: str = "") -> str:
        session = PromptSession[str](history=DummyHistory(), is_password=secret, interrupt_exception=_Interrupted)
        # What was typed before the question was shown is no answer to it.
        self._typed_ahead = self.typed_ahead()
        session.input.read_keys()
        return (await self._from(session, lambda: question, value) or "").strip()

    def typed_ahead(self) -> list[str]:
        """The lines that were entered during a turn, which the terminal holds until they are read."""
        lines, self._typed_ahead = self._typed_ahead, []
        while sys.platform != "win32" and select.select([sys.stdin], [], [], 0)[0]:
            if not (data := os.read(sys.stdin.fileno(), MAX_MESSAGE_CHARACTERS)):
                break
            lines += filter(None, map(str.strip, decode(data).split("\n")))
        return lines

    async def _from(self, session: PromptSession[str], lead: Callable[[], str], value: str) -> str | None:
        try:
            with patch_stdout(raw=True):
                return await session.prompt_async(
                    lambda: visible(lead()), default=visible(value), handle_sigint=False, set_exception_handler=False
                )
        except _Interrupted:
            return ""
        except (EOFError, OSError):
            return None


class Pipe:
    """The REPL's input from a pipe. A line that was written in advance is no answer to a question."""

    can_ask = False
    draft = ""

    def __init__(self) -> None:
        # Unbuffered, so that a thread left waiting here cannot block the exit.
        self._stream = io.FileIO(sys.stdin.fileno(), closefd=False)

    def typed_ahead(self) -> list[str]:
        """Each line of a pipe is a turn of its own."""
        return []

    async def read(self, lead: Callable[[], str]) -> str | None:
        line: bytes = await run_in_daemon_thread(lambda: self._stream.readline(MAX_MESSAGE_CHARACTERS + 1))
        if len(line) > MAX_MESSAGE_CHARACTERS:
            raise UserError(t("turn.message_too_long", limit=f"{MAX_MESSAGE_CHARACTERS:,}"))
        return decode(line) if line else None

    async def ask(self, question: str, secret: bool = False, value: str = "") -> str:
        raise UserError(t("repl.cannot_ask"))
