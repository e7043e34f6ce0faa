"""`nf goal log`, `wait` and `attach`. Ending any of them leaves the goal running."""

import asyncio
import sys

from nexforge import events
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.cli.console import has_reader, is_terminal, run_until_signal, show, tell
from nexforge.cli.goal_ending import tell_ending
from nexforge.cli.goal_replies import approval_prompt, pass_lines_on
from nexforge.cli.progress import ProgressPrinter, notify, print_json
from nexforge.display.event_text import line_for
from nexforge.display.figures import short_id
from nexforge.display.reports.ending import result_lines
from nexforge.goal.service import Goal

INTERRUPTED = 130
EVENTS_SHOWN_ON_ATTACHING = 40


def show_log(goal: Goal, follow: bool, as_json: bool) -> int:
    async def print_all() -> bool:
        async for event in goal.events(follow=follow):
            if as_json:
                print_json(event)
            elif isinstance(event, events.GoalResult):
                show("\n".join(["", *result_lines(event)]))
            elif isinstance(event, events.AwaitingApproval):
                show(t("stage.approval"))
            elif (line := line_for(event)) is not None:
                show(line)
            if not has_reader():
                break
        return True

    return 0 if run_until_signal(print_all()) else INTERRUPTED


def wait(goal: Goal, as_json: bool, names_id: bool) -> int:
    async def result_of_run() -> events.GoalResult:
        recent = goal.recent_events(1)
        async for event in goal.events(recent[0].seq - 1 if recent else 0):
            if isinstance(event, events.AwaitingApproval) and goal.needs_approval:
                notify(t("stage.approval"))
                tell(t("away.how_to_approve", id=short_id(goal.id)))
        return await goal.wait()

    result = run_until_signal(result_of_run())
    if not result:
        tell_left_running(goal)
        return INTERRUPTED
    if as_json:
        print_json(result)
    return tell_ending(_as_it_stands(goal, result), as_json, names_id)


def _as_it_stands(goal: Goal, result: events.GoalResult) -> events.GoalResult:
    """It may have ended long ago, and have been merged or committed since."""
    summary = goal.summary() if result.archive else None
    return summary if summary and (summary.merged or summary.committed) else result


async def attach(goal: Goal, names_id: bool) -> int:
    tell(t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 300)))
    if goal.has_worker and is_terminal(sys.stdin):
        tell(t("away.attached"))
    try:
        return tell_ending(_as_it_stands(goal, await _follow(goal)), False, names_id)
    except asyncio.CancelledError:
        tell_left_running(goal)
        raise


async def _follow(goal: Goal) -> events.GoalResult:
    printer, typed_here, has_asked = ProgressPrinter(), list[str](), False
    recent = goal.recent_events(EVENTS_SHOWN_ON_ATTACHING + 1)
    after = recent[0].seq if len(recent) > EVENTS_SHOWN_ON_ATTACHING else 0
    if after:
        tell(t("away.earlier", id=short_id(goal.id)))
    reading = asyncio.create_task(pass_lines_on(goal, typed_here)) if is_terminal(sys.stdin) else None
    try:
        async for event in goal.events(after):
            is_news = not recent or event.seq >= recent[-1].seq
            if isinstance(event, events.AwaitingApproval) and is_news and goal.needs_approval:
                if not has_asked:
                    notify(t("stage.approval"))
                if not reading:
                    tell(t("away.how_to_approve", id=short_id(goal.id)))
                else:
                    tell("> " if has_asked else approval_prompt(), end="")
                has_asked = True
            elif not (isinstance(event, events.UserSpoke) and event.text in typed_here):
                printer(event)
    finally:
        if reading:
            reading.cancel()
    return await goal.wait()


def tell_left_running(goal: Goal) -> None:
    tell(f"\n{t('away.left_running', id=short_id(goal.id))}")
