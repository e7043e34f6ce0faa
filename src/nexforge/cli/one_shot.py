"""`nf "PROMPT"`: one turn, with only the answer on stdout."""

import asyncio
import contextlib
import sys
import threading

from nexforge import events
from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.toolbox import Proposal
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.wording import t
from nexforge.chat.approvals import Answer
from nexforge.chat.conversation import MAX_MESSAGE_CHARACTERS, Chat
from nexforge.chat.session import Session
from nexforge.chat.session_store import SessionStore
from nexforge.cli.console import STDOUT, is_terminal, on_signals, show, tell
from nexforge.cli.progress import AnswerPrinter, print_json, speak_to_the_end
from nexforge.config.loading import Config
from nexforge.display.figures import Meter
from nexforge.providers.messages import AssistantMessage

SILENT_STDIN_SECONDS = 3


def one_shot(config: Config, prompt: str, as_json: bool, resume: bool) -> int:
    piped = _piped_input()
    if not (prompt.strip() or piped.strip()):
        raise UserError(t("cli.no_prompt"))
    return asyncio.run(_answer(config, prompt, piped, as_json, resume))


def _piped_input() -> str:
    if is_terminal(sys.stdin):
        return ""
    # A pipe that nobody closes looks like a hang, but a slow one must not be cut short.
    reminder = threading.Timer(SILENT_STDIN_SECONDS, tell, [t("cli.waiting_for_stdin")])
    reminder.start()
    try:
        return read_text(sys.stdin, MAX_MESSAGE_CHARACTERS)
    finally:
        reminder.cancel()


async def _nobody(proposal: Proposal) -> Answer:
    return "nobody"


def _session(sessions: SessionStore, resume: bool, emit: events.Emit) -> Session:
    last = sessions.last() if resume else None
    if resume and not last:
        emit(events.Notice(t("session.none_to_resume")))
    return last or sessions.new()


async def _answer(config: Config, prompt: str, piped: str, as_json: bool, resume: bool) -> int:
    # A pipe gets the last message only, since a retry can void the others.
    printer, meter = AnswerPrinter(streams=is_terminal(STDOUT) and not as_json), Meter()

    def emit(event: events.Event) -> None:
        if isinstance(event, events.Usage):
            meter.add(event)
        (print_json if as_json else printer)(event)

    async def take_turn() -> AssistantMessage | TurnFailure:
        session = _session(SessionStore(config.places, emit), resume, emit)
        async with (
            contextlib.aclosing(Extensions(config, emit)) as extensions,
            contextlib.aclosing(Chat(config, emit, _nobody, session, extensions)) as chat,
        ):
            await extensions.wait_for_tools()
            return await chat.send(prompt, piped)

    turn = asyncio.create_task(take_turn())
    on_signals(turn.cancel, turn.cancel)
    await asyncio.wait([turn])
    printer.end_line()

    outcome = TurnFailure(t("turn.cancelled")) if turn.cancelled() else turn.result()
    answer, cause = (outcome.partial, outcome.cause) if isinstance(outcome, TurnFailure) else (outcome.text, "")
    if as_json:
        print_json(events.AnswerResult("failed" if cause else "answered", answer, cause, round(meter.cost_usd, 6)))
    elif answer and not printer.streams:
        show(answer.removesuffix("\n"))
    if cause:
        tell(f"nf: {cause}")
    elif not as_json:
        await speak_to_the_end(config, answer)
    if turn.cancelled():
        return 130
    return 1 if cause else 0
