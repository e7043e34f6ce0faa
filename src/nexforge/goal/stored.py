"""A goal as it stands on disk, kept or archived. Nothing here needs a model or a key."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.events import GAIN_WITNESS, Emit, FilesRolledBack, Findings, GainTried, GoalResult, ProofTried
from nexforge.goal.branch_keeping import keep_on_branch
from nexforge.goal.evidence.checker import checker_for, protection_of
from nexforge.goal.evidence.verification import try_proof
from nexforge.goal.machine.facts import Fact, Halted, RoundCutShort, Saved
from nexforge.goal.machine.rules import due_at_ending, step
from nexforge.goal.machine.state import State
from nexforge.goal.output.diff import GoalDiff, diff_between
from nexforge.goal.output.events import result_for, with_worktree
from nexforge.goal.output.metric import metric_of
from nexforge.goal.output.receipt import Receipt, bare_receipt, receipt_of, screenshots_of
from nexforge.goal.output.receipt_files import receipt_files, write_receipt
from nexforge.goal.output.review import review_part_of
from nexforge.goal.output.rollback import nothing_to_roll_back, rollback_question, rollback_text
from nexforge.goal.output.screenshots import SCREENSHOT_FOLDER
from nexforge.goal.record import Record
from nexforge.goal.recovery import LOCK_SECONDS, locked, recover
from nexforge.goal.requirement_rows import as_unconfirmed
from nexforge.goal.roles.outside import outside_name
from nexforge.goal.rollback import RollbackPlan, plan_rollback, roll_back, target_named
from nexforge.goal.store.archive import archive_folders, changing_archive, move_to_archive
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.event_log import EventLog
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import add_facts, first_line_of, goal_id_in, journal_stamp, replay, replay_rest
from nexforge.goal.store.lock import GoalLock
from nexforge.goal.worktree.commits import release_branch, take_branch
from nexforge.goal.worktree.finding import is_there, worktree_of_goal
from nexforge.snapshots.scanning import Watch
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project

if TYPE_CHECKING:
    from nexforge.proof.review.page import ReviewPart

STOP_SECONDS = 30  # that another process gets to stop its goal


class StoredGoal:
    """One goal's files. It finds them again when the goal is archived or reopened. Its methods block."""

    def __init__(self, places: Places, archive: Path | None = None) -> None:
        """Without an archive, it is the goal that the project or the worktree keeps."""
        self.id = goal_id_in(archive) if archive else GoalFolder(places).goal_id  # empty if its journal is damaged
        self.places = (archive and worktree_of_goal(places, self.id)) or places
        self.events = EventLog(places, self.id)
        self._archive, self._kept = archive, GoalFolder(self.places)
        self._last_read: tuple[object, State] | None = None
        self._followed: tuple[State, int] | None = None  # while it runs, with the position in its journal

    @property
    def is_kept(self) -> bool:
        if self._archive and self._archive.is_dir():
            return False
        return self._kept.has_goal and self._kept.goal_id == self.id

    @property
    def is_running(self) -> bool:
        return self.is_kept and GoalLock(self.places).is_taken()

    def require_files(self) -> None:
        """A goal that ran in a worktree must never be taken to the checkout's files instead."""
        if (branch := self.read_state().start.branch) and not is_there(self.places):
            raise UserError(t("worktree.gone", branch=branch.name), "not_found")

    @property
    def folder(self) -> Path:
        if self.is_kept:
            return self._kept.true_path
        if not (self._archive and self._archive.is_dir()):
            found = (each for each in archive_folders(self.places) if goal_id_in(each) == self.id)
            self._archive = next(found, None)
        if not self._archive:
            raise UserError(t("goal.unknown", id=self.id), "not_found")
        return self._archive

    def read_state(self) -> State:
        try:
            return self._read_journal()
        except (UserError, OSError):  # its run may have moved the journal at this very moment
            return self._read_journal()

    def _read_journal(self) -> State:
        """A long journal takes a while to replay, so only what is new in it is read again."""
        folder = self.folder
        if folder == StateBackup(self.places).goal:
            with contextlib.suppress(OSError, ValueError):  # the run has just ended, or `replay` will name the damage
                state, position = self._followed or first_line_of(folder)
                self._followed = replay_rest(folder, state, position)
                return self._followed[0]
            folder = self.folder
        self._followed, stamp = None, journal_stamp(folder)
        if not self._last_read or self._last_read[0] != stamp:
            self._last_read = stamp, replay(folder)
        return self._last_read[1]

    def status(self) -> GoalResult:
        # The lock takes a while to ask, and an answer that the state gives is enough.
        is_running = self.is_kept and ((self.events.has_writer and not self.read_state().ending) or self.is_running)
        state = self.read_state()
        archive = None if is_running or self.is_kept else _as_typed(self.places, self.folder)
        result = running_status(state) if is_running else result_for(state, archive)
        return with_worktree(result, self.places)

    def stop(self) -> str:
        """Stops it, whichever process runs it, and waits until it has. Returns what to tell the user."""
        lock = GoalLock(self.places)
        if not self.is_kept:
            return t("goal.stopped")
        if is_running := lock.is_taken():
            lock.stop_request.touch()
        with locked(self.places, STOP_SECONDS if is_running else LOCK_SECONDS):
            if not self.is_kept:
                return t("goal.stopped")
            label, state = "stopped", None
            # A journal that cannot be read is archived as it is, so that it does not block the project.
            with contextlib.suppress(UserError), contextlib.closing(Record(self.places, Keys())) as record:
                record.add(Halted("stopped", t("ending.user_stopped"), "user_stopped"))
                label, state = result_for(record.state).status, record.state
                settle_number(self.places, record)
                state = record.state
            left_out = keep_on_branch(self.places, state) if state else ""
            archived = t("result.archive", path=archive_kept_goal(self.places, label))
            return f"{t('goal.stopped')} {archived} {left_out}".rstrip()

    def amend(self, facts_for: Callable[[State], list[Fact]]) -> State:
        with locked(self.places):
            state = self.read_state()
            if state.ending and state.ending.status == "achieved":
                raise UserError(t("archive.achieved", name=self.folder.name), "achieved")
            self._add(*facts_for(state))
            return self.read_state()

    def diff(self, number: int | None) -> GoalDiff:
        state, snapshots = self.open()
        if number is not None and not 1 <= number <= state.round:
            raise UserError(t("diff.no_such_round", round=number, last=state.round), "not_found")
        span = state.spans.get(state.round if number is None else number)
        start = span.start if span and number else state.origin.snapshot
        end = span.end if span else start
        if end is None and not GoalLock(self.places).is_taken():
            with locked(self.places):
                end = snapshots.take(_watch_of(state, snapshots))
        if number is None and state.number and end is not None:
            end = max(end, state.last_snapshot)
        if span and end is None and number is None:
            end = span.start
        if end is None:
            raise UserError(t("diff.under_way", round=number), "goal_running")
        if not snapshots.has(start):
            raise UserError(t("rollback.no_snapshots"), "no_snapshots")
        return diff_between(state, snapshots, number, start, end)

    def review_part(self, is_running: bool) -> "ReviewPart":
        return review_part_of(*self.open(), is_running)

    def rollback_question(self, typed: str) -> str:
        with self._planned_rollback(typed) as (_, snapshots, _, plan):
            return rollback_question(snapshots, plan)

    def uncertain_in_rollback(self, typed: str) -> list[str]:
        with self._planned_rollback(typed) as (_, snapshots, _, plan):
            return list(map(snapshots.mask, plan.uncertain))

    def roll_back(self, typed: str, command: str, with_uncertain: bool = False) -> FilesRolledBack:
        """If some files could not be written, the whole account is raised instead."""
        with self._planned_rollback(typed, with_uncertain) as (state, snapshots, present, plan):
            if not plan.has_effect:
                return FilesRolledBack(plan.target, 0, nothing_to_roll_back(snapshots, plan))
            if self.places.worktree:
                take_branch(self.places, self.id)
            if state.spans[state.round].end is None:
                self._add(RoundCutShort(present))
            self._add(Saved(present))  # the way back is on disk before a file is touched
            fact = roll_back(snapshots, _watch_of(state, snapshots), plan, by_user=True)
            told = rollback_text(fact, step(state, Saved(present)), command)
            try:
                self._add(fact)
            except OSError as error:
                unwritable = t("file.unwritable", path=self.folder, error=error.strerror)
                raise UserError(f"{told}\n{unwritable}", "unwritable") from None
            if self.places.worktree:
                keep_on_branch(self.places, self.read_state())
                if not self._kept.has_goal:
                    release_branch(self.places)
            if fact.failed:
                raise UserError(told, "unwritable")
            return FilesRolledBack(plan.target, fact.restored, told)

    async def verify(self, config: Config, emit: Emit) -> ProofTried:
        with locked(self.places):
            state, snapshots = self.open()
            self._kept.mark_as_run_here(state.start.id)
            checker = await checker_for(replace(config, places=self.places), state, snapshots, emit)
            if not (state.number and state.number.best):
                return await try_proof(checker, self.folder.name)
            from nexforge.goal.measuring.measurer import Measurer

            await checker.take()
            number = replace(state.number, confirmation=await Measurer(checker, state.number).confirm())
            metric = metric_of(state, number)
            emit(GainTried(metric))
            gain = GAIN_WITNESS + metric.command if metric.improved else ""
            return replace(await try_proof(checker, self.folder.name, gain), metric=metric)

    def export(self, reason: str, has_failed: bool = False) -> tuple[dict[str, bytes], list[str] | None]:
        """Its receipt with this reason and its pages, by name. Also the files that it added or changed, if known."""
        folder = self.folder
        if self.is_kept:
            _write_receipt_in(self.places, folder, "paused")
        receipt = msgspec.json.decode((folder / "receipt.json").read_bytes(), type=Receipt)
        if has_failed:
            receipt = replace(receipt, status="failed", proof="none", **msgspec.structs.asdict(Findings()))
            receipt = replace(receipt, requirements=as_unconfirmed(receipt.requirements))
        files = receipt_files(replace(receipt, reason=reason), in_project=False)
        for page in [*folder.glob("plan.md"), *folder.glob("rounds/*.md"), *folder.glob(f"{SCREENSHOT_FOLDER}/*")]:
            files[page.relative_to(folder).as_posix()] = page.read_bytes()
        if receipt.changes is None:
            return files, None
        return files, [each.name for each in receipt.changes if each.change != "removed"]

    def open(self) -> tuple[State, Snapshots]:
        state = self.read_state()
        snapshots = Snapshots(Project(self.places, Keys.to_mask(self.places), state.start.id))
        if not snapshots.exists:  # and so an archive that came with a clone runs and writes nothing
            raise UserError(t("rollback.no_snapshots"), "no_snapshots")
        return state, snapshots

    def _add(self, *facts: Fact) -> None:
        folder = self.folder
        with contextlib.nullcontext() if self.is_kept else changing_archive(self.places, folder):
            add_facts(folder, Keys.to_mask(self.places), *facts)

    @contextlib.contextmanager
    def _planned_rollback(
        self, typed: str, with_uncertain: bool = False
    ) -> Iterator[tuple[State, Snapshots, int, RollbackPlan]]:
        self.require_files()
        with locked(self.places):
            state, snapshots = self.open()
            target = target_named(state, typed)
            present = snapshots.take(_watch_of(state, snapshots))
            yield state, snapshots, present, plan_rollback(state, snapshots, target, present, with_uncertain)


def running_status(state: State) -> GoalResult:
    return replace(result_for(state), status="running", reason=t(f"stage.{state.stage}"), best_round=None, cause=None)


def settle_number(places: Places, record: Record) -> None:
    """Puts the best state back for a goal that ends with no run, as after a kill. Call it with the lock held."""
    if not due_at_ending(state := record.state):
        return
    snapshots = Snapshots(Project(places, Keys.to_mask(places), state.start.id))
    if not snapshots.exists:  # it came with a clone
        return
    if state.spans[state.round].end is None:
        record.add(RoundCutShort(snapshots.take(_watch_of(state, snapshots))))
    from nexforge.goal.measuring.best_state import ReturnToBest

    going_back = ReturnToBest(record.state, snapshots)
    for way_back in going_back.ways_back:
        record.add(way_back)
    record.add(going_back.carry_out())


def archive_kept_goal(places: Places, label: str) -> str:
    """Call it with the lock held. Returns the new path as the user would type it."""
    recover(places)  # in case its record could not be closed
    folder = GoalFolder(places).path
    if not folder.is_symlink():
        _write_receipt_in(places, folder, label)
    if places.worktree:
        release_branch(places)
    return _as_typed(places, move_to_archive(places, folder, label))


def _as_typed(places: Places, archive: Path) -> str:
    return archive.relative_to(places.of_checkout.project).as_posix()


def _write_receipt_in(places: Places, folder: Path, label: str) -> None:
    try:
        state = replay(folder)
        receipt, screenshots = receipt_of(places, state, outside_name(state.developer)), screenshots_of(places, state)
    except UserError as error:
        receipt, screenshots = bare_receipt(label, str(error)), {}
    write_receipt(folder, receipt, screenshots)


def _watch_of(state: State, snapshots: Snapshots) -> Watch:
    return protection_of(state, snapshots).watch
