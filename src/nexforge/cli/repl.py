"""`nf --repl`: the chat as plain lines, for slow links and screen readers."""

import asyncio
import base64
import contextlib
import sys
import unicodedata
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from prompt_toolkit.application import create_app_session
from prompt_toolkit.output import create_output

from nexforge import events
from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.base.wording.replies import is_approval
from nexforge.chat.approval_question import Choice, choice_lines, choices_for
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.chat.completion import FileNames
from nexforge.chat.session import Session
from nexforge.chat.typed import OWN_CALL
from nexforge.cli.console import STDOUT, is_terminal, on_signals, show, tell, write
from nexforge.cli.progress import AnswerPrinter
from nexforge.cli.repl_input import Keyboard, Pipe
from nexforge.config.loading import Config
from nexforge.display.figures import parse_count
from nexforge.version import __version__

if TYPE_CHECKING:
    from nexforge.snapshots.diffs import FileDiff

MAX_LISTED = 40


class Repl(CommandContext):
    """The `CommandContext` of `nf --repl`, which shows and asks everything in plain lines."""

    def __init__(self, config: Config) -> None:
        self._is_over = self._has_failed = False
        self._printer = AnswerPrinter(streams=is_terminal(STDOUT))
        self._waiting: asyncio.Task[Any] | None = None
        at_keyboard = is_terminal(sys.stdin) and is_terminal(STDOUT)
        files = FileNames(config.places.project)
        self._input = Keyboard(self._command_names, files, self.next_mode) if at_keyboard else Pipe()
        if at_keyboard:
            tell(f"NexForge {__version__} · {t('repl.welcome')}")
        super().__init__(config, _COMMANDS)

    async def run(self) -> int:
        """A pipe's exit code says whether all of it went well."""
        on_signals(self._interrupt, self._terminate)
        if not self._input.can_ask:
            await self._wait_for(self.chat.extensions.wait_for_tools())
        while not self._is_over:
            if self.waiting:
                line = self.waiting.pop(0)
            else:
                line = await self._wait_for(self._input.read(self._prompt_text))
            if line is None:
                break
            if line.strip():
                if not await self.run_cancellable(self._perform(line.strip())):
                    self._has_failed = True
                    self._input.draft, self.waiting = "\n".join(self.waiting), []  # they may no longer be wanted
            else:
                self.speaker.stop()
        if not self._input.can_ask:
            await self.speaker.finish()
        return int(self._has_failed and not self._input.can_ask)

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.ToolFinished) and event.call_id == OWN_CALL:
            self._printer.end_line()
            show(event.output.removesuffix("\n"))
            return
        self._printer(event)
        if isinstance(event, events.Replied) and event.final and not self._printer.streams:
            show(event.text.removesuffix("\n"))

    def show_list(self, title: str, text: str) -> None:
        show(text)

    def show_session(self, session: Session) -> None:
        self.tell(t("session.continued", title=session.title) if session.messages else session.title)

    def refresh(self) -> None:
        """The next prompt shows it."""

    async def confirm(self, title: str, question: str, is_wide: bool = False) -> bool:
        tell(question)
        return is_approval(await self._input.ask("[y/N] "))

    async def pick(self, title: str, labels: list[str], current: int = 0) -> int | None:
        shown = labels[:MAX_LISTED]
        tell("\n".join([title, *(f"{number:>3}  {label}" for number, label in enumerate(shown, 1))]))
        if len(labels) > len(shown):
            tell(f"     … (+{len(labels) - len(shown):,})")
        typed = await self._input.ask(t("repl.pick")) if self._input.can_ask else ""
        if typed and not 1 <= parse_count(typed) <= len(shown):
            raise UserError(t("repl.not_listed", count=len(shown)))
        return parse_count(typed) - 1 if typed else None

    async def ask_secret(self, title: str, question: str) -> str:
        return await self._input.ask(f"{question} ", secret=True)

    async def ask_line(self, title: str, question: str, value: str = "") -> str:
        tell(f"{title}\n{question}")
        return await self._input.ask("› ", value=value)

    async def approve(self, proposal: Proposal) -> Choice:
        if not self._input.can_ask:
            return "nobody"
        rows = [f"  {key}  {words}" for key, words in choice_lines(proposal).items()]
        tell("\n".join([proposal.detail, t(f"app.approve_{proposal.subject}"), *rows]))
        choices = choices_for(proposal)
        typed = await self._input.ask(f"[{'/'.join(choices)}] ")
        return choices.get(unicodedata.normalize("NFKC", typed).lower(), "yes" if is_approval(typed) else "no")

    async def show_diff(self, files: "list[FileDiff]") -> None:
        for file in files:
            show(await asyncio.to_thread(file.text))

    def fill_prompt(self, text: str) -> None:
        self._input.draft = text

    def take_waiting(self) -> str:
        self.waiting += self._input.typed_ahead()
        return super().take_waiting()

    async def send(self, text: str) -> None:
        if not await self.take_turn(text):
            self._has_failed = True

    async def show_help(self) -> None:
        rows = [f"{each.usage:<27}{each.meaning}" for each in self.commands if each.name != "/goal"]
        show("\n".join([*rows, "", t("repl.keys")]))

    async def quit(self) -> None:
        self._is_over = True

    async def keep_busy(self, work: Callable[[], Awaitable[None]]) -> None:
        await work()

    async def browse_sessions(self, query: str) -> None:
        found = [each for each in self.sessions.summaries() if each.matches(query)]
        if not found:
            raise UserError(t("session.none_found"))
        picked = await self.pick(t("session.title"), [f"{each.used:%m-%d %H:%M}  {each.title}" for each in found])
        if picked is not None:
            await self.switch_to(found[picked].id)

    def copy_by_terminal(self, text: str) -> None:
        if is_terminal(STDOUT):
            write(STDOUT, f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\a")

    async def stop_work(self) -> None:
        """Commands are only read between turns, and goals do not run here."""

    def require_idle(self) -> None:
        pass

    def require_chat(self) -> None:
        pass

    def _prompt_text(self) -> str:
        modes = " ".join(t(f"mode.{mode}") for mode in self.chat.modes)
        ops_mark = " 🔧" if self.chat.ops_mode else ""
        return f"\n{modes}{ops_mark} › "

    def _command_names(self) -> list[str]:
        return [each.name for each in self.commands]

    async def _perform(self, line: str) -> bool:
        try:
            await self.submit(line)
        except Exception as error:
            self.tell_failure(error)
            return False
        finally:
            self._printer.end_line()
        return True

    async def _wait_for(self, what: Coroutine[Any, Any, Any]) -> Any:
        """For input or for the servers. None if the user interrupted."""
        self._waiting = asyncio.create_task(what)
        await asyncio.wait([self._waiting])
        return None if self._waiting.cancelled() else self._waiting.result()

    def _interrupt(self) -> None:
        self._is_over |= not self._input.can_ask
        self.speaker.stop()
        self.cancel_work()
        if self._waiting:
            self._waiting.cancel()

    def _terminate(self) -> None:
        self._is_over = True
        self._interrupt()


async def _goal(repl: Repl, _: str) -> None:
    raise UserError(t("repl.no_goals"))


_COMMANDS: list[Command[Repl]] = [*CHAT_COMMANDS, Command("/goal", "[TEXT]", _goal), *LAST_COMMANDS]


def run_repl(config: Config) -> int:
    async def run() -> int:
        async with contextlib.aclosing(Repl(config)) as repl:
            return await repl.run()

    # On Windows the editor's output needs a console, and a pipe has no use for it.
    with create_app_session(output=create_output(STDOUT)) if is_terminal(STDOUT) else contextlib.nullcontext():
        return asyncio.run(run())
