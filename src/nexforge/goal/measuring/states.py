"""The two states of the files that a comparison runs on, each as an overlay on the files as they stand."""

from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.comparing import Side
from nexforge.goal.rollback import plan_return
from nexforge.proof.protection.overlays import overlays_for
from nexforge.proof.protection.protected_files import Protection
from nexforge.snapshots.placing import Content
from nexforge.snapshots.restoring import can_restore
from nexforge.snapshots.store import NOW, Difference, Version, is_same


@dataclass(frozen=True)
class ComparedStates:
    """Both lay the same names, so that neither has less to build or to compile."""

    overlays: dict[Side, dict[str, Content | None]]
    has_touched_measure: bool

    @property
    def are_same(self) -> bool:
        return self.overlays[Side.REFERENCE] == self.overlays[Side.CANDIDATE]


def compared_states(state: State, protection: Protection, since: int) -> ComparedStates:
    """The files as they stand, against the same without the goal's changes after this snapshot. Blocking."""
    snapshots = protection.snapshots
    assert protection.measure_scope

    def content(version: Version | None) -> Content | None:
        return Content(snapshots.content(version) or b"", version.mode) if version else None

    own, overlays = measure_as_approved(protection), overlays_for(protection, protection.measure_scope, NOW)
    lost = [each.name for each in own if snapshots.content(each.after) is None]
    if lost:
        raise UserError(t("number.no_copy", names=snapshots.mask(listed(lost, 5))), "no_snapshots")
    # New tests may be the very work, as for coverage. But a new benchmark would print the last number.
    tests = overlays.levels[0 if "bench" in protection.measure_scope.command else -1]
    protected = tests | {each.name: content(each.after) for each in own}
    changes = [each for each in plan_return(state, snapshots, since, NOW).changes if can_restore(snapshots, each)]
    return ComparedStates(
        {
            Side.REFERENCE: {each.name: content(each.after) for each in changes} | protected,
            Side.CANDIDATE: {each.name: content(each.before) for each in changes} | protected,
        },
        has_touched_measure=bool(own),
    )


def measure_as_approved(protection: Protection) -> list[Difference]:
    """What would make the measure's own files as the user approved them. Blocking."""
    snapshots, origin, changes = protection.snapshots, protection.origin or 0, []
    differences = snapshots.differences(origin, NOW, with_ignored=True) + snapshots.changes_by_agent(origin, NOW)
    for name in filter(protection.is_measures, sorted({each.name for each in differences})):
        rule = protection.rule_for(name)
        approved = snapshots.version(name, (rule and rule.snapshot) or origin, with_backups=True)
        if not is_same(now := snapshots.version(name, NOW, with_backups=True), approved):
            changes.append(Difference(name, now, approved))
    return changes
