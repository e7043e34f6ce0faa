"""What comes before a goal's first check: its worktree's ignored files, and the user's set-up command."""

from nexforge.base.text import ESCAPE_CODE, clip, last_line, listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.worktrees import update_record
from nexforge.events import CheckFinished, CheckPrinted, CheckStarted, Emit, Notice
from nexforge.goal.machine import facts
from nexforge.goal.worktree.environment import borrow, copy_ignored_files, make_own_repository
from nexforge.system.live_output import watching
from nexforge.system.output import Collector
from nexforge.system.process import KEPT_BYTES, run_process
from nexforge.system.project import Project

MAX_OUTPUT_CHARACTERS = 4000


async def set_up(project: Project, command: str, timeout: float, emit: Emit) -> facts.Fact:
    """All of it can be done again after a kill."""
    places, lacking = project.places, []
    if places.worktree:
        update_record(places, borrowed=())  # the command may make its own
        lacking = await finish_in_thread(copy_ignored_files, places)
    if places.is_mounted:
        await finish_in_thread(make_own_repository, places)
    if command and (failure := await _run(project, command, timeout, emit)):
        return facts.Halted("paused", t("ending.setup_failed", detail=failure), "setup_failed")
    if places.worktree and (missing := await finish_in_thread(borrow, places, lacking)):
        emit(Notice(t("worktree.lacks", names=listed(missing, 8)), "warning"))
    return facts.SetUp(command)


async def _run(project: Project, command: str, timeout: float, emit: Emit) -> str:
    """Returns how it failed, if it did."""
    emit(CheckStarted(command, "setup"))
    with watching(project.keys, lambda lines: emit(CheckPrinted(command, lines))) as live:
        finished = await run_process(project, command, timeout, collector=live.watch(Collector(KEPT_BYTES)))
    code = finished.exit_code
    output = clip(project.keys.mask(ESCAPE_CODE.sub("", finished.output)).strip(), MAX_OUTPUT_CHARACTERS)
    emit(CheckFinished(command, code == 0, code, output, cause={0: "", None: "timed_out"}.get(code, "exit_code")))
    if code == 0:
        return ""
    return t("check.timed_out") if code is None else last_line(output, 300) or f"exit {code}"
