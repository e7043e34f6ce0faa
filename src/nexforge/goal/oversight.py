"""What any process can do about the project's goal, with no model and no key: look, stop, clean up."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.events import GoalResult
from nexforge.goal.machine.facts import Halted, TermsSet
from nexforge.goal.machine.state import State
from nexforge.goal.record import Record
from nexforge.goal.report.events import result_for
from nexforge.goal.snapshots.store import store_of
from nexforge.goal.store.archive import Archived, archive_root, archive_to_reopen, delete_archives
from nexforge.goal.store.journal import add_facts, replay
from nexforge.goal.store.lock import Slot
from nexforge.wording import t

STOP_PATIENCE = 30


def recover(places: Places) -> list[str]:
    """Puts right what a killed goal left behind, and returns what to tell the user."""
    slot = Slot(places)
    if not slot.is_running():
        with slot.claimed():
            pass
    return slot.recovered


def amend_idle_goal(places: Places, terms_for: Callable[[State], TermsSet]) -> State:
    """The kept goal, or else the archive that would be reopened."""
    slot = Slot(places)
    with slot.claimed():
        folder = slot.folder if slot.is_kept else archive_to_reopen(places, None)
        add_facts(folder, Keys.to_mask(places), terms_for(replay(folder)))
        return replay(folder)


def goal_status(places: Places) -> GoalResult:
    slot = Slot(places)
    running = slot.is_running()
    if not slot.is_kept:
        return GoalResult("none", t("goal.none"))
    state = replay(slot.true_folder)
    result = result_for(state)
    return replace(result, status="running", reason=t(f"stage.{state.stage}"), best_round=None) if running else result


def stop_goal(places: Places) -> str:
    """Stops the goal, whichever process runs it, and waits until it has. Returns what to tell the user."""
    slot = Slot(places)
    if running := slot.is_running():
        slot.stop_request.touch()
    elif not slot.is_kept:
        return t("goal.none")
    with slot.claimed(STOP_PATIENCE if running else 0.5):
        if not slot.is_kept:
            return t("goal.stopped")
        label = "stopped"
        # A journal that cannot be read is archived as it is, so that it does not block the project.
        with contextlib.suppress(UserError), contextlib.closing(Record(slot, Keys())) as record:
            record.add(Halted("stopped", t("ending.user_stopped")))
            label = result_for(record.state).status
        return f"{t('goal.stopped')} {t('result.archive', path=slot.archive(label))}"


def forget_goals(places: Places, archives: list[Archived]) -> None:
    """Deletes these archives and their snapshots."""
    for archive in archives:
        with contextlib.suppress(UserError):
            store_of(places, replay(archive_root(places) / archive.name).start.id).unlink(missing_ok=True)
    delete_archives(places, archives)
