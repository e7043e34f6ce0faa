"""A goal's review page."""

from typing import TYPE_CHECKING

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.display.blocks import Block, CodeBlock, Paragraph
from nexforge.display.figures import ending_title
from nexforge.display.reports.ending import open_milestones_report
from nexforge.display.reports.findings import SHOWN_ON_PAGE, tests_report, verdict_report
from nexforge.display.reports.requirements import has_table, requirements_report
from nexforge.goal.machine.state import State
from nexforge.goal.output.events import result_for
from nexforge.goal.output.screenshots import shown_screenshots
from nexforge.goal.ticket import without_points
from nexforge.proof.line_verdicts import VERDICTS_VERSION, LineVerdict, StoredVerdicts
from nexforge.snapshots.placing import PLAIN_FILE
from nexforge.snapshots.store import Version
from nexforge.snapshots.taking import Snapshots

if TYPE_CHECKING:
    from nexforge.proof.review.page import ReviewPart

MAX_GOAL_CHARACTERS = 600


def review_part_of(state: State, snapshots: Snapshots, is_running: bool) -> "ReviewPart":
    """Only an achieved goal has verdicts, since those of an earlier consent may be of other lines. Blocking."""
    from nexforge.proof.review.page import Figure, Review, review_part

    if not snapshots.has(state.origin.snapshot):
        raise UserError(t("rollback.no_snapshots"), "no_snapshots")
    result = result_for(state)
    findings = result.findings if result.proof != "none" else None
    title = t("status.running") if is_running else ending_title(result.status, result.proof)
    summary: list[Block] = [] if is_running else [Paragraph(result.reason)]
    details: list[Block] = []
    verdicts: list[LineVerdict] = []
    if findings:
        summary += verdict_report(findings)
        details = tests_report(findings, SHOWN_ON_PAGE)
        verdicts = _stored_verdicts(state, snapshots)
    goal = without_points(state.start.goal) if has_table(result.requirements) else state.start.goal.strip()
    if goal:
        summary.append(CodeBlock(clip(goal, MAX_GOAL_CHARACTERS)))
    summary += requirements_report(result.requirements, is_brief=False, is_at_work=is_running)
    summary += open_milestones_report(result.open_milestones, SHOWN_ON_PAGE)
    end = (findings and state.proved_snapshot) or state.last_snapshot
    judged = {each.file for each in verdicts}
    own = judged | {each.name for each in snapshots.changes_by_agent(state.origin.snapshot, end)}
    changes = [each for each in snapshots.differences(state.origin.snapshot, end) if each.name in own]
    screenshots = [Figure(each.caption, each.file, data) for each, data in shown_screenshots(state, snapshots).items()]
    review = Review(result.proof, title, summary, details, findings, verdicts, screenshots)
    return review_part(review, snapshots, changes)


def _stored_verdicts(state: State, snapshots: Snapshots) -> list[LineVerdict]:
    data = snapshots.content(Version(state.verdicts, PLAIN_FILE)) if state.verdicts else None
    if not data:
        return []
    stored = msgspec.json.decode(data, type=StoredVerdicts)
    if stored.version > VERDICTS_VERSION:
        raise UserError(t("file.newer", path=state.start.id), "newer_format")
    return list(stored.lines)
