"""`/prove`: `nf prove`, without leaving the chat."""

import re

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.commands import Terms
from nexforge.display.event_text import line_for
from nexforge.display.markdown import as_markdown
from nexforge.display.reports.branch import branch_report
from nexforge.events import (
    CheckFinished,
    CheckPrinted,
    CheckStarted,
    Event,
    Notice,
    ToolFinished,
    ToolPrinted,
    ToolStarted,
)
from nexforge.goal.service import Goals


async def prove(context: CommandContext, typed: str) -> None:
    def show_progress(event: Event) -> None:
        match event:
            case CheckStarted(command, run):
                context.emit(ToolStarted("assistant", command, t(f"check.run_{run}"), command))
            case CheckPrinted(command, text):
                context.emit(ToolPrinted("assistant", command, text))
            case CheckFinished(command, passed, _, output, objection):
                context.emit(ToolFinished("assistant", command, "", passed, f"{output}\n{objection}".strip()))
            case Notice():
                context.emit(event)
            case _ if line := line_for(event):
                context.tell(line.strip(" ·"))

    base, checks = _read_arguments(typed)
    result = await Goals.for_face(context.config).prove(Terms(checks=checks), base=base, on_event=show_progress)
    page = as_markdown(branch_report(result))
    context.show_markdown(page)
    context.chat.learn(f"The user ran `/prove`:\n{page}", is_busy=False)


def _read_arguments(typed: str) -> tuple[str | None, list[str]]:
    """All that follows `--check` is its command, with or without quotes."""
    before, *checks = re.split(r"(?:^|\s+)--check(?:[ =]\s*|$)", typed.strip())
    words = before.replace("--base=", "--base ").removeprefix("--base").split()
    if len(words) > 1 or any(word.startswith("-") for word in words) or not all(checks):
        raise UserError(t("terms.usage", usage="/prove [BASE] [--check CMD]…"))
    unquoted = [re.sub(r"""^(?:"([^"]*)"|'([^']*)')$""", r"\1\2", check) for check in checks]
    return next(iter(words), None), unquoted
