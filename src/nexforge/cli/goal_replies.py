"""What the user types to a goal on the command line."""

import asyncio
import contextlib
import shutil
import textwrap
import threading

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.goal_commands.table import steering_in
from nexforge.cli.console import read_line, tell
from nexforge.cli.progress import ProgressPrinter, notify
from nexforge.commands import Command, Stop
from nexforge.goal.service import Goal


def approval_prompt() -> str:
    columns = shutil.get_terminal_size().columns
    risk = "\n".join(textwrap.fill(line, columns - 1) for line in t("goal.risk").split("\n"))
    return f"\n{risk}\n{t('cli.approve')}\n{t('terms.how_to_edit')}\n> "


async def ask_for_approval(goal: Goal, questions: asyncio.Queue[events.AwaitingApproval], typed: list[str]) -> None:
    """Each time the goal waits, it reads lines until one of them is a command that the goal takes."""
    prompt = approval_prompt()
    while True:
        await questions.get()
        if not typed:
            notify(t("stage.approval"))
        is_answered = False
        while not is_answered:
            tell(prompt, end="")
            prompt = "> "
            reply = await next_line()
            if reply is None and not goal.is_approved:
                await send_or_tell(goal, Stop())
            is_answered = reply is None or await _pass_on(goal, reply, typed)


async def pass_lines_on(goal: Goal, typed: list[str]) -> None:
    """Until the input ends. `typed` gets each line, so that it is not shown a second time."""
    while (reply := await next_line()) is not None:
        await _pass_on(goal, reply, typed)


async def send_or_tell(goal: Goal, command: Command) -> bool:
    try:
        await goal.send(command, ProgressPrinter())
    except UserError as error:
        tell(str(error))
        return False
    return True


async def _pass_on(goal: Goal, reply: str, typed: list[str]) -> bool:
    typed.append(reply.strip())
    try:
        return bool(reply.strip()) and await send_or_tell(goal, steering_in(reply))
    except UserError as error:
        tell(str(error))
        return False


async def next_line() -> str | None:
    """None at the end of input. Signals are heard meanwhile."""
    loop = asyncio.get_running_loop()
    replies: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        reply = read_line()
        with contextlib.suppress(RuntimeError):  # the goal was stopped meanwhile
            loop.call_soon_threadsafe(replies.put_nowait, reply)

    threading.Thread(target=read, daemon=True).start()
    return await replies.get()
