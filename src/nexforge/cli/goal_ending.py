"""How a goal's ending is told on the command line, with what can be done next."""

from nexforge.base.wording import t
from nexforge.cli.console import show, tell
from nexforge.cli.progress import notify
from nexforge.display.figures import SHELL_COMMAND, short_id
from nexforge.display.goal_text import aligned, next_steps
from nexforge.display.reports.ending import result_lines
from nexforge.events import GoalResult

EXIT_CODES = {"achieved": 0, "failed": 1, "limit": 3, "paused": 4, "blocked": 5, "stopped": 130}


def tell_ending(result: GoalResult, as_json: bool, names_id: bool = False) -> int:
    """Returns the exit code. The JSON itself has been printed."""
    # Other goals may run beside one in a worktree.
    command = f"{SHELL_COMMAND} {{}}"
    if result.branch or names_id:
        command += f" --id {short_id(result.id)}"
    lines = result_lines(result)
    notify(lines[0])
    if not as_json:
        tell("")
        show("\n".join(lines))
        _tell_next_steps(result, command)
    elif result.status != "achieved":
        tell(f"nf: {result.reason}")
    return EXIT_CODES[result.status]


def _tell_next_steps(result: GoalResult, command: str) -> None:
    if result.status == "blocked":
        tell(t("cli.how_to_answer", command=command.format("resume")))
    elif result.status != "achieved":
        tell(t("cli.how_to_resume", command=command.format("resume")))
    rows = []
    for step in next_steps(result):
        typed = command.format(step)
        if step == "continue":
            typed += ' "TEXT"'
        if step != "resume":
            rows.append([f"  {typed}", t(f"next.what_{step}")])
    if rows:
        tell("\n".join(["", t("next.heading"), *aligned(rows, 200)]))
