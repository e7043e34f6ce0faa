"""Keeps the files of a goal with a number at the best state. All here blocks."""

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import first_of, listed
from nexforge.base.wording import t
from nexforge.goal.evidence.checker import protection_of
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.measuring.states import measure_as_approved
from nexforge.goal.rollback import MAX_NAMED_FILES, plan_return
from nexforge.proof.protection.protected_files import Protection
from nexforge.snapshots.restoring import Restored, clear_leftovers, restore_as_agent
from nexforge.snapshots.store import NOW, Difference
from nexforge.snapshots.taking import Snapshots


class ReturnToBest:
    """One putting back of the best state. Record its `ways_back` before carrying it out."""

    def __init__(self, state: State, snapshots: Snapshots) -> None:
        assert state.number
        self._snapshots, self._protection = snapshots, protection_of(state, snapshots)
        present, since = snapshots.take(self._protection.watch), state.number.since
        plan = plan_return(state, snapshots, since, present)
        attempt, self._uncertain = plan.changes, plan.uncertain
        by_goal = {each.name for each in snapshots.changes_by_agent(state.origin.snapshot, NOW)}
        of_measure = [each for each in measure_as_approved(self._protection) if each.name in by_goal]
        self._changes = {each.name: each for each in [*attempt, *of_measure]}
        self._edited_since = [name for name in snapshots.changed_by_others_after_agent(since) if name in self._changes]
        self.ways_back: list[facts.Fact] = [facts.Saved(present)] if self._edited_since else []
        if attempt and state.ending and (state.stage is not Stage.READY or state.number.is_carried):
            self.ways_back.append(facts.SetAside(present))

    def carry_out(self) -> facts.BestPutBack:
        snapshots = self._snapshots
        restored = _restore(snapshots, self._protection, list(self._changes.values()))
        note = ""
        if restored.names:
            note = prompt("number/put_back", files=listed(restored.names, MAX_NAMED_FILES))
        shown = (
            _shown(snapshots, names) for names in (restored.names, self._edited_since, restored.left, self._uncertain)
        )
        return facts.BestPutBack(snapshots.newest, snapshots.mask(note), *shown)


def bring_attempt_back(state: State, snapshots: Snapshots) -> facts.BroughtBack:
    """Not over the user's edits: then none of it, since a part would be a state that nobody has made."""
    assert state.number and state.number.set_aside is not None
    protection = protection_of(state, snapshots)
    plan = plan_return(state, snapshots, state.number.set_aside, snapshots.take(protection.watch))
    if not plan.edited_since:
        _restore(snapshots, protection, plan.changes)
    return facts.BroughtBack(_shown(snapshots, plan.edited_since))


def _restore(snapshots: Snapshots, protection: Protection, changes: list[Difference]) -> Restored:
    if not changes:
        return Restored()
    restored = restore_as_agent(snapshots, protection.watch, changes)
    clear_leftovers(
        snapshots, protection.origin or 0
    )  # bytecode goes by a file's size and second, which may be the same
    if restored.failed:  # the next round would be measured against a state that never was
        failed = [f"{name} ({reason})" for name, reason in restored.failed.items()]
        raise UserError(t("number.not_put_back", names=snapshots.mask(listed(failed, 5))), "unwritable")
    return restored


def _shown(snapshots: Snapshots, names: list[str]) -> tuple[str, ...]:
    return tuple(map(snapshots.mask, first_of(names, MAX_NAMED_FILES)))
