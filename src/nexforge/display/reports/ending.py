"""A goal's ending, and its status."""

from collections.abc import Sequence

from nexforge.base.text import first_of, one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Heading, Items, Paragraph, as_lines
from nexforge.display.figures import SHELL_COMMAND, cost_of_goal, duration, ending_title, short_id
from nexforge.display.metric_text import metric_lines
from nexforge.display.reports.findings import SHOWN_IN_ENDING, proof_report
from nexforge.display.reports.requirements import counts_of, has_table, requirements_report
from nexforge.events import GoalResult, GoalSummary, Proof, RequirementView


def ending_report(result: GoalResult, command: str = SHELL_COMMAND) -> list[Block]:
    """The first block is the headline. `command` is how its advice names a goal command."""
    if result.status == "none":
        return [Paragraph(result.reason)]
    figures = t("result.figures", rounds=result.rounds, cost=cost_of_goal(result))
    headline = f"{title_with_counts(result.status, result.proof, result.requirements)} · {figures}"
    blocks: list[Block] = [Heading(headline, level=3), Paragraph(result.reason)]
    if result.metric and result.rounds:
        blocks += map(Paragraph, metric_lines(result.metric))
    is_at_work = result.status in ("running", "paused") or not result.rounds
    blocks += requirements_report(result.requirements, is_brief=True, is_at_work=is_at_work)
    blocks += open_milestones_report(result.open_milestones, SHOWN_IN_ENDING)
    blocks += proof_report(result.proof, result.findings, with_witnesses=not has_table(result.requirements))
    # Other goals may have ended since one in a worktree did.
    goal_id = result.id if result.branch and command == SHELL_COMMAND else ""
    if result.screenshots:
        review = f"{command} review --id {short_id(goal_id)}" if goal_id else f"{command} review"
        blocks.append(Paragraph(t("result.screenshots", count=result.screenshots, command=review)))
    if result.best_round is not None:
        blocks.append(Paragraph(best_round_line(result.best_round, result.rounds, command, goal_id)))
    if result.branch:
        blocks.append(Paragraph(t("result.branch", branch=result.branch)))
    if result.archive:
        blocks.append(Paragraph(t("result.archive", path=result.archive)))
    return blocks


def title_with_counts(status: str, proof: Proof, requirements: Sequence[RequirementView]) -> str:
    title = ending_title(status, proof)
    return f"{title} · {t('requirements.counts', counts=counts_of(requirements))}" if has_table(requirements) else title


def open_milestones_report(titles: Sequence[str], limit: int) -> list[Block]:
    return [Items(t("result.open_milestones"), first_of(titles, limit))] if titles else []


def result_lines(result: GoalResult, command: str = SHELL_COMMAND) -> list[str]:
    return as_lines(ending_report(result, command))


def status_report(goal: GoalSummary, command: str) -> list[Block]:
    """The ending as it stands, with which goal it is and what it did last."""
    blocks = ending_report(goal, command)
    blocks.insert(1, Paragraph(t("away.goal_line", id=short_id(goal.id), text=one_line(goal.text, 300))))
    if goal.status == "paused":
        blocks.append(Paragraph(t("away.stage_line", stage=t(f"stage.{goal.stage}"))))
    if goal.status in ("running", "paused") and goal.last_event and goal.last_event_age is not None:
        age = duration(max(goal.last_event_age, 1))
        blocks.append(Paragraph(t("away.last_event", age=age, event=goal.last_event)))
    return blocks


def best_round_line(best: int, rounds: int, command: str = SHELL_COMMAND, goal_id: str = "") -> str:
    if best == rounds:
        return t("result.last_is_best")
    rollback = f"{command} rollback {best}"
    if goal_id:
        rollback += f" --id {short_id(goal_id)}"
    if not best:
        return t("result.start_is_best", command=rollback)
    return t("result.best_round", round=best, command=rollback)
