"""A rollback in words: the question before it, and the account after it."""

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import State
from nexforge.goal.rollback import MAX_NAMED_FILES, RollbackPlan
from nexforge.snapshots.diffs import change_of
from nexforge.snapshots.restoring import can_restore
from nexforge.snapshots.taking import Snapshots


def target_text(target: str) -> str:
    if target == "0":
        return t("rollback.to_start")
    return t("rollback.to_saved" if target[0] == "u" else "rollback.to_round", name=target)


def rollback_text(fact: facts.RolledBack, after: State, command: str = "") -> str:
    """`command` is how the user's face names a goal command, if that is known."""
    if not fact.target:
        return t("rollback.not_done")
    headline = "rollback.by_director"
    if fact.failed:
        headline = "rollback.partly"
    elif fact.by_user:
        headline = "rollback.done"
    lines = [t(headline, target=target_text(fact.target), count=fact.restored)]
    groups = {
        "rollback.git": fact.git,
        "rollback.failed": fact.failed,
        "rollback.uncertain": fact.uncertain,
        "rollback.left": fact.left,
        "rollback.never_kept": fact.never_kept,
        "rollback.edited_since": fact.edited_since,
        "rollback.not_the_goals": fact.not_the_goals,
    }
    lines += [t(key, names=", ".join(names)) for key, names in groups.items() if names]
    if fact.is_saved:
        name = f"u{len(after.saved)}"
        advice = "rollback.how_to_undo" if command else "rollback.how_to_undo_anywhere"
        lines.append(t(advice, name=name, command=command))
    return "\n".join(lines)


def rollback_question(snapshots: Snapshots, plan: RollbackPlan) -> str:
    groups: dict[str, list[str]] = {f"rollback.will_be_{kind}": [] for kind in ("changed", "added", "removed")}
    for each in plan.changes:
        key = f"rollback.will_be_{change_of(each)}" if can_restore(snapshots, each) else "rollback.left"
        groups.setdefault(key, []).append(each.name)
    for name in plan.rescue.file_names:
        is_there = (snapshots.root / name).is_file()
        groups["rollback.will_be_changed" if is_there else "rollback.will_be_added"].append(name)
    groups["rollback.git"] = plan.rescue.git_names
    groups |= {"rollback.edited_since": plan.edited_since, "rollback.not_the_goals": plan.not_the_goals}
    lines = [t(key, names=listed(names, MAX_NAMED_FILES)) for key, names in groups.items() if names]
    body = snapshots.mask("\n".join(lines)) if plan.has_effect else nothing_to_roll_back(snapshots, plan)
    return f"{body}\n\n{t('rollback.question', target=target_text(plan.target))}"


def nothing_to_roll_back(snapshots: Snapshots, plan: RollbackPlan) -> str:
    groups = {
        "rollback.never_kept": plan.never_kept,
        "rollback.uncertain": plan.uncertain,
        "rollback.not_the_goals": plan.not_the_goals,
    }
    lines = [t(key, names=listed(names, MAX_NAMED_FILES)) for key, names in groups.items() if names]
    return snapshots.mask("\n".join([t("rollback.no_change"), *lines]))
