"""The command line's `GoalView`: answers go to stdout, and progress, warnings and questions to stderr."""

import os
import shutil
import sys
from typing import TYPE_CHECKING

from nexforge.base.errors import UserError
from nexforge.base.text import visible
from nexforge.base.wording import t
from nexforge.base.wording.replies import is_approval
from nexforge.chat.goal_commands.view import GoalView, Halt
from nexforge.cli import goal_watching
from nexforge.cli.console import STDOUT, is_terminal, show, tell, write
from nexforge.cli.goal_replies import next_line
from nexforge.cli.progress import ProgressPrinter
from nexforge.commands import Stop
from nexforge.display.blocks import Block, as_lines
from nexforge.display.figures import SHELL_COMMAND
from nexforge.display.goal_text import goal_table
from nexforge.display.reports.ending import result_lines
from nexforge.events import Event, GoalSummary
from nexforge.goal.service import Goal, GoalDiff, Goals

if TYPE_CHECKING:
    from nexforge.backlog.events import BacklogStatus

_COLOURS = {"+": "32", "-": "31", "@": "36"}
_BOLD, _PLAIN = "1", "0"


class ShellGoalView(GoalView):
    """The view of one `nf goal` command."""

    command_name = SHELL_COMMAND
    stays_open = False
    pauses_for_rollback = False

    def __init__(self, goals: Goals, names_id: bool) -> None:
        """`names_id`: the user has named the goal, so advice must too."""
        self._goals, self._names_id = goals, names_id
        self._progress = ProgressPrinter()
        self.exit_code = 0

    @property
    def goals(self) -> Goals:
        return self._goals

    def emit(self, event: Event) -> None:
        self._progress(event)

    def tell(self, text: str) -> None:
        show(text)

    def show_list(self, title: str, text: str) -> None:
        show(text)

    def show_report(self, report: list[Block]) -> None:
        show("\n".join(as_lines(report)))

    async def show_goals(self, goals: list[GoalSummary]) -> None:
        if goals:
            show(goal_table(goals, shutil.get_terminal_size().columns))
        else:
            show(t("away.no_goals"))

    async def show_backlog(self, status: "BacklogStatus") -> None:
        from nexforge.cli.backlog_morning import show_morning

        show_morning(status)

    async def show_diff_of(self, goal: Goal, diff: GoalDiff) -> None:
        if not diff.files:
            tell(t("diff.empty"))
        for file in diff.files:
            if is_terminal(STDOUT) and not os.getenv("NO_COLOR"):
                _write_in_colour(file.text())
            else:
                show(file.text())

    async def show_halt(self, halt: Halt) -> None:
        if isinstance(halt.command, Stop):
            show(halt.answer)
            halt.goal.mark_as_seen()
        else:
            show("\n".join(result_lines(halt.goal.status())))

    async def confirm(self, title: str, question: str) -> bool:
        if not is_terminal(sys.stdin):
            raise UserError(t("cli.needs_yes"), "needs_approval")
        tell(f"{question} [y/N] ", end="")
        return is_approval(await next_line() or "")

    async def delivers_failing_work(self, title: str, refusal: UserError) -> bool:
        """Only with its flag."""
        tell(f"nf: {refusal}")
        tell(t("next.how_to_force"))
        self.exit_code = 1
        return False

    async def resolves_conflict(self, title: str, refusal: UserError) -> bool:
        """Only with its flag, since it costs tokens."""
        tell(f"nf: {refusal}")
        tell(t("next.how_to_resolve"))
        self.exit_code = 1
        return False

    async def attach(self, goal: Goal) -> None:
        self.exit_code = await goal_watching.attach(goal, self._names_id)


def _write_in_colour(diff: str) -> None:
    for number, line in enumerate(visible(diff).split("\n")):
        is_heading = number < 2
        style = _BOLD if is_heading else _COLOURS.get(line[:1], _PLAIN)
        write(STDOUT, f"\x1b[{style}m{line}\x1b[0m\n")
