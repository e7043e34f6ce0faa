"""Goal mode's split view: the director, the developer, the number and the checks."""

from textual.app import ComposeResult
from textual.containers import Container, Vertical

from nexforge import events
from nexforge.base.text import command_in_one_line, listed
from nexforge.base.wording import t
from nexforge.display.check_text import failure_lines
from nexforge.display.figures import proof_progress_line, round_title
from nexforge.display.metric_text import confirmation_lines, measured_line
from nexforge.tui.screen_events import EarlierMeasurements
from nexforge.tui.widgets.check_list import CheckList
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.number_chart import NumberChart
from nexforge.tui.widgets.plain import plain
from nexforge.tui.widgets.requirement_list import RequirementList
from nexforge.tui.widgets.terms_card import TermsCard
from nexforge.tui.widgets.tool_card import ToolCard
from nexforge.tui.widgets.transcript import Transcript
from nexforge.tui.widgets.user_message import UserMessageCard

SIDE_BY_SIDE_COLUMNS = 110


class GoalView(Vertical):
    DEFAULT_CSS = """
    GoalView {
        display: none;
        #panes { layout: horizontal; }
        Transcript { width: 1fr; height: 1fr; padding: 0 0 0 1; border-title-style: bold; }
        #director { border: round $accent 60%; border-title-color: $accent; }
        #developer { border: round $primary 60%; border-title-color: $primary; }
        &.narrow #panes { layout: vertical; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.director, self.developer = Transcript("director"), Transcript("developer")
        self._chart, self._requirements, self._checks = NumberChart(), RequirementList(), CheckList()
        self._round = 0
        self._has_new_plan = False  # and its terms are yet to come
        self._alone: Transcript | None = None

    def compose(self) -> ComposeResult:
        yield Container(self.director, self.developer, id="panes")
        yield self._chart
        yield self._requirements
        yield self._checks

    def on_resize(self) -> None:
        self.set_class(self.size.width < SIDE_BY_SIDE_COLUMNS, "narrow")

    async def open(self, goal: str) -> None:
        await self.director.clear()
        await self.developer.clear()
        self._alone = None
        self._chart.clear()
        self.developer.border_title = plain(t("role.developer"))
        await self.director.add(UserMessageCard(goal, title=t("page.goal")))

    def zoom(self) -> None:
        """Both panes, the director alone, the developer alone."""
        order = [None, self.director, self.developer]
        self._alone = order[(order.index(self._alone) + 1) % len(order)]
        self._lay_out()

    def show_ending(self, is_final: bool) -> None:
        """Where the panes are one above the other, an ending needs the room of both."""
        self._alone = self.director if is_final and self.has_class("narrow") else None
        self._lay_out()

    async def show(self, event: events.Event) -> None:
        checks_pane = self.developer if self._round else self.director
        if not isinstance(event, events.ProofProgress | events.CheckPrinted):
            await checks_pane.end_progress()
        match event:
            case events.Progress(_, number, max_rounds, checks, _, done, milestones):
                self._round = number
                title = t("role.director") + (f" · {round_title(number, max_rounds)}" if number else "")
                if milestones:
                    title += f" · {t('plan.count', done=done, all=milestones)}"
                self.director.border_title = plain(title)
                self._checks.show(checks)
                self._requirements.show(event.requirements if number else ())  # until then the terms have them
                self._chart.show(event.metric or None)
                self._lay_out()
            case events.PlanProposed():
                self._has_new_plan = True
            case events.TermsShown():
                await self._show_terms(event)
            case events.ProtectedTouched(names):
                await self.director.add(Note(t("goal.touched", names=listed(names, 20)), "warning"))
            case events.RoundStarted(number, max_rounds, instruction):
                from nexforge.display.marker_text import with_markers_in_words  # not before the prompt takes keys

                self._round = number
                self.developer.settle()
                await self.developer.add(
                    Note(
                        with_markers_in_words(instruction, as_markdown=False),
                        "card",
                        title=round_title(number, max_rounds),
                    )
                )
            case events.FilesChanged(added, changed, removed):
                self.developer.settle()
                files = t("goal.files", added=len(added), changed=len(changed), removed=len(removed))
                await self.director.add(Note(f"{t('page.round', round=self._round)} · {files}", "round"))
            case events.CheckStarted(command, run):
                label = t(f"check.run_{run}") if self._round or run == "setup" else t("check.baseline_label")
                card = ToolCard(label, command, shows_output=False)
                card.styles.margin = (int(not isinstance([None, *checks_pane.entries.children][-1], ToolCard)), 0, 0, 0)
                await checks_pane.start_card(command, card)
            case events.CheckPrinted(command, text):
                checks_pane.show_output(command, text)
            case events.CheckFinished(command, passed, exit_code, output, objection):
                cause = t("check.timed_out") if exit_code is None else objection
                lines = failure_lines(event)
                summary = [cause, *lines] if cause and lines else lines
                checks_pane.finish_card(command, passed, f"{output}\n{cause}".strip(), summary=summary)
            case events.ProofStep(step, _, count):
                await checks_pane.add(Note(t(f"proof.step_{step}", count=count), "attached"))
            case events.ProofProgress():
                await checks_pane.show_progress(proof_progress_line(event))
            case events.MeasureStarted(command, series):
                await checks_pane.add(Note(f"{t(f'number.series_{series}')}: {command_in_one_line(command, 200)}"))
            case events.Measured(_, outcome):
                self._chart.add([event])
                kind = {"start": "terms", "kept": "kept attached"}.get(outcome, "warning attached")
                await self.director.add(Note(measured_line(event), kind))
            case events.GainTried(metric):
                await self.director.add(
                    Note("\n".join(confirmation_lines(metric)), "kept" if metric.improved else "warning")
                )
            case EarlierMeasurements(points):
                self._chart.add(points)

    async def _show_terms(self, terms: events.TermsShown) -> None:
        """Only the newest are shown, since older ones no longer hold."""
        is_for_new_plan, self._has_new_plan = self._has_new_plan, False
        await self.director.query(".terms").remove()
        await self.director.add(TermsCard(terms))
        for warning in terms.warnings:
            await self.director.add(Note(warning, "warning terms attached"))
        self.director.follow()
        if terms.needs_approval and is_for_new_plan:
            self.call_after_refresh(self.director.show_start_of_last_reply)

    def _lay_out(self) -> None:
        """Until the work begins, the plan has the whole screen."""
        alone = self._alone if self._round else self.director
        for pane in (self.director, self.developer):
            pane.display = alone in (None, pane)
        self._chart.display = bool(self._chart.metric and not alone)
