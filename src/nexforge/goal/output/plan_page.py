"""`plan.md`: enough to go on with the work, for a reader who has nothing else."""

from nexforge.base.text import fenced, one_line, quoted
from nexforge.base.wording import t
from nexforge.display.markdown import as_markdown
from nexforge.display.reports.requirements import requirements_report
from nexforge.goal.machine.facts import Milestone
from nexforge.goal.machine.milestones import as_shown, checks_of, count_done
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.requirement_rows import rows_of

PLAN_VERSION = 1
PLAN_HEADER = f"<!-- nexforge plan {PLAN_VERSION} -->"


def plan_page(state: State) -> str:
    """What a user or a model wrote is quoted, so that nothing in it can pass for a section."""
    milestones = as_shown(state)
    parts = []
    if table := requirements_report(rows_of(state), is_brief=False, is_at_work=not state.ending):
        parts.append(as_markdown(table))
    parts += [f"## {t('plan.milestones')}", t("plan.progress", done=count_done(milestones), all=len(milestones))]
    parts += ["\n".join(_item(each, state) for each in milestones)]
    parts += [f"## {t('plan.resume')}", *_where_to_resume(state)]
    parts += [f"## {t('page.goal')}", quoted("\n\n".join([state.start.goal, *state.requests]))]
    if state.checks:
        parts += [f"## {t('page.checks')}", *(fenced(command, "sh") for command in state.checks)]
    return "\n\n".join([*parts, f"## {t('plan.directors')}", quoted(state.plan)])


def title_of(milestone: Milestone) -> str:
    return milestone.title or t("plan.whole_goal")


def _item(milestone: Milestone, state: State) -> str:
    verified_by = milestone.verified_by or t("plan.by_checks" if state.checks else "plan.by_review")
    details = [t("plan.verified_by", text=verified_by)]
    if milestone.state == "done":
        details.append(t("plan.record", text=_record(milestone, state)))
    elif milestone.note:
        details.append(t("plan.reason", text=milestone.note))
    start = f"{milestone.number}. "
    rows = [f"{' ' * len(start)}- {detail}" for detail in details]
    return "\n".join([f"{start}[{t(f'milestone.{milestone.state}')}] {title_of(milestone)}", *rows])


def _record(milestone: Milestone, state: State) -> str:
    if not milestone.round:
        return milestone.note or t("plan.before_the_work")
    basis = "plan.reviewed"
    if not milestone.title:
        basis = "plan.with_goal"
    elif checks_of(milestone, state):
        basis = "plan.checked"
    return f"{milestone.note} {t(basis, round=milestone.round)}".strip()


def _where_to_resume(state: State) -> list[str]:
    if state.ending and state.ending.status == "achieved":
        return [t("plan.achieved")]
    parts = []
    upcoming = next((each for each in state.milestones if each.state in ("ready", "proposed")), None)
    if upcoming:
        parts.append(t("plan.next_milestone", number=upcoming.number, title=one_line(upcoming.title, 100)))
    if state.stage in (Stage.GATHER, Stage.REVIEW, Stage.VERIFY):
        parts.append(t("plan.awaits_review", round=state.round))
    elif state.stage is Stage.DEVELOP:
        parts.append(t("plan.under_way", round=state.round))
    else:
        parts.append(t("plan.comes_next", round=state.round + 1))
    parts.append(quoted(state.instruction))
    if state.handoff:
        parts += [t("plan.handoff"), quoted(state.handoff)]
    return [*parts, t("plan.how")]
