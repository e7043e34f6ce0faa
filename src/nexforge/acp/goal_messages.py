"""What a thread shows of a goal: its events, its milestones, the question about its plan, and its ending."""

import asyncio

from acp import schema

from nexforge import events
from nexforge.acp.editor import Editor
from nexforge.acp.questions import Options, ask
from nexforge.acp.thread_view import ThreadView
from nexforge.base.errors import UserError
from nexforge.base.text import fenced
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.display.figures import APP_COMMAND
from nexforge.display.goal_text import next_steps
from nexforge.display.markdown import as_markdown
from nexforge.display.reports.ending import ending_report
from nexforge.display.reports.terms import terms_in_short
from nexforge.goal.service import Goal


class GoalMessages:
    """The goals' part of one thread."""

    def __init__(self, context: CommandContext, editor: Editor, view: ThreadView) -> None:
        self._context, self._editor, self._view = context, editor, view
        self.just_said = ""  # by the user in this thread, where the editor shows it already
        self._terms: events.TermsShown | None = None
        self._entries: list[schema.PlanEntry] = []
        self._counted: dict[str, int] = {}  # by goal, the `seq` up to which its cost is on this thread's bill

    async def show(self, goal: Goal, event: events.Event) -> None:
        match event:
            case events.UserSpoke(text) if text == self.just_said.strip():
                self.just_said = ""
            case events.Progress():
                await self.show_plan(goal, is_at_work=event.round > 0)
            case events.Usage() if event.seq > self._counted.get(goal.id, 0):
                self._counted[goal.id] = event.seq
                self._context.emit(event)
            case events.Usage() | events.GoalResult():
                pass
            case events.TermsShown():
                self._terms = event
                self._context.emit(event)
            case _:
                self._context.emit(event)

    async def show_plan(self, goal: Goal, is_at_work: bool) -> None:
        entries = _entries_for(await asyncio.to_thread(lambda: goal.progress.requirements), is_at_work)
        milestones = await asyncio.to_thread(lambda: goal.milestones)
        if entries and [title for title, _ in milestones] == [t("plan.whole_goal")]:
            milestones = []
        for title, state in milestones:
            status: schema.PlanEntryStatus = "completed" if state == "done" else "pending"
            if is_at_work and state == "ready":
                status, is_at_work = "in_progress", False
            content = f"{title} ({t('milestone.blocked')})" if state == "blocked" else title
            entries.append(schema.PlanEntry(content=content, priority="medium", status=status))
        if entries != self._entries:
            self._entries = entries
            self._editor.update(schema.AgentPlanUpdate(entries=entries))

    async def ask_about_plan(self) -> str | None:
        """`approve`, `stop`, or anything else if the plan is to wait."""
        self._view.say(t("editor.goal_risk"))
        options: Options = {
            "approve": (t("editor.plan_approve"), "allow_once"),
            "stop": (t("editor.plan_stop"), "reject_once"),
            "change": (t("editor.plan_change"), "reject_once"),
        }
        terms = ""
        if self._terms:
            # In a code block the commands stay exact. It does not wrap, so the two lines of figures are broken up.
            *lines, counts, limits = terms_in_short(self._terms)
            terms = fenced("\n".join([*lines, *counts.rsplit(" · ", 1), *limits.rsplit(" · ", 1)]))
        try:
            return await ask(self._editor, t("editor.plan_question"), terms, options)
        except UserError as error:
            self._context.tell_failure(error)
            return None

    def show_result(self, goal: Goal, result: events.GoalResult) -> None:
        self._view.say(as_markdown(ending_report(result, APP_COMMAND)))
        goal.mark_as_seen()
        if result.status == "paused":
            self._context.tell(t("editor.goal_paused"))
            return
        steps = next_steps(result)
        if not steps and result.status != "achieved":
            steps = ["resume"]
        if steps:
            commands = " · ".join(f"`{APP_COMMAND} {step}`" for step in steps)
            self._view.say(f"{t('next.heading')} {commands}")


def _entries_for(requirements: tuple[events.RequirementView, ...], is_at_work: bool) -> list[schema.PlanEntry]:
    """Only evidence that the program has confirmed ticks one. What is set aside is no task, and is left out."""
    entries = []
    for row in requirements:
        status: schema.PlanEntryStatus = "completed" if row.status in ("proved", "kept", "written") else "pending"
        if row.status == "open" and row.evidence and is_at_work:
            status = "in_progress"
        content = f"{t('marker.requirement', number=row.number)}: {row.text}"
        if row.status != "open":
            content += f" ({': '.join([t(f'requirement.{row.status}'), *row.evidence])})"
        if row.status not in ("context", "waived"):
            entries.append(schema.PlanEntry(content=content, priority="high", status=status))
    return entries
