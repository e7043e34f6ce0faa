"""The user's own command for the end of a goal."""

import asyncio
import tempfile

import msgspec

from nexforge.base.text import last_line
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.events import Emit, GoalResult, Notice
from nexforge.goal.output.goal_hooks import workspace_for_hooks
from nexforge.system.hooks import place_for_hook
from nexforge.system.process import run_process

TIMEOUT = 60


async def run_on_finish(config: Config, result: GoalResult, emit: Emit) -> None:
    """The result goes in on stdin, so that no model's words become part of a command. A failure changes no verdict."""
    if not (command := config.settings.goal.on_finish):
        return
    try:
        workspace, warning = await asyncio.to_thread(place_for_hook, workspace_for_hooks(config), command)
        if warning:
            emit(Notice(warning, "warning"))
        with tempfile.TemporaryFile() as stdin:
            stdin.write(msgspec.json.encode(result) + b"\n")
            stdin.seek(0)
            finished = await run_process(workspace, command, TIMEOUT, stdin=stdin)
    except (OSError, ValueError) as error:
        cause = str(error)
    else:
        if finished.exit_code == 0:
            return
        ended = f"> {TIMEOUT} s" if finished.exit_code is None else f"exit {finished.exit_code}"
        cause = f"{ended}. {last_line(config.keys.mask(finished.output).strip(), 200)}"
    emit(Notice(t("goal.on_finish_failed", cause=cause), "warning", "on_finish_failed"))
