"""A backlog's status, on one screen."""

import os
import shutil

from nexforge.backlog.events import BacklogStatus
from nexforge.backlog.text import morning_lines
from nexforge.base.text import visible
from nexforge.cli.console import STDOUT, is_terminal, show, write

COMMAND = "nf backlog"
PROMPT_LINES = 2  # the command that was typed, and the next prompt


def show_morning(status: BacklogStatus, shows_all: bool = False) -> None:
    """A pipe gets every ticket, with its whole name."""
    if not is_terminal(STDOUT):
        return show("\n".join(morning_lines(status, COMMAND, columns=300)))
    size = shutil.get_terminal_size()
    headline, *rest = morning_lines(status, COMMAND, size.columns, None if shows_all else size.lines - PROMPT_LINES)
    style = "0" if os.getenv("NO_COLOR") else {"achieved": "1;32", "running": "1"}.get(status.status, "1;33")
    write(STDOUT, f"\x1b[{style}m{visible(headline)}\x1b[0m\n")
    return show("\n".join(rest))
