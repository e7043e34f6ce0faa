"""`Goals` and `Goal`: the only way into the goal loop. Commands go in, and numbered events come out.

What `manual/python.md` lists is public. The other members serve NexForge's own faces.
"""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from nexforge.agent.extensions.registry import Extensions
from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import is_language_chosen, language, own_language, t
from nexforge.commands import Say, Terms
from nexforge.config.loading import Config, Layer, choose_language, load_config
from nexforge.config.places import Places, typed_path
from nexforge.display.blocks import Block
from nexforge.display.figures import SHELL_COMMAND, short_id
from nexforge.display.goal_text import goal_table
from nexforge.events import Archived, ChangeTried, Emit, GoalResult, GoalSummary, Notice
from nexforge.goal.detaching import WORKER, FollowUps, Opening
from nexforge.goal.handle import Goal
from nexforge.goal.landing_terms import Branch, Landing, Misfit, Shown
from nexforge.goal.limits import SharedBudget
from nexforge.goal.local_run import LocalRun
from nexforge.goal.machine.facts import Moved, Ticket
from nexforge.goal.opening import new_worktree, resume_goal, start_goal
from nexforge.goal.output.commit_message import GOAL_TRAILER
from nexforge.goal.output.diff import GoalDiff
from nexforge.goal.output.goal_hooks import hooks_in_checkout
from nexforge.goal.output.receipt import bare_receipt
from nexforge.goal.output.receipt_files import receipt_files
from nexforge.goal.output.stream import EventStream
from nexforge.goal.recovery import locked
from nexforge.goal.requirement_terms import first_requirements
from nexforge.goal.roles.outside import outside_name
from nexforge.goal.runner import Runner, RunSetup
from nexforge.goal.store import archive as archive_store
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.folder import GoalFolder, unseen_folder
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.store.lock import GoalLock
from nexforge.goal.stored import StoredGoal
from nexforge.goal.terms import checked_terms, proof_time_of, require_fitting_measure, require_short_enough, well_formed
from nexforge.goal.worktree.creating import free_branch, require_repository
from nexforge.goal.worktree.finding import is_there, worktrees_of
from nexforge.goal.worktree.removing import remove_abandoned_worktrees, remove_worktree
from nexforge.proof.branch import prove_branch
from nexforge.proof.protection.protected_files import read_from_project
from nexforge.proof.terms import ProofTerms
from nexforge.proof.test_runners import own_test_commands
from nexforge.snapshots.diffs import FileDiff
from nexforge.system.background import order_for, start_worker

__all__ = [
    "GOAL_TRAILER",
    "Branch",
    "FileDiff",
    "Goal",
    "GoalDiff",
    "Goals",
    "Landing",
    "Misfit",
    "Moved",
    "Shown",
    "Ticket",
]

MIN_ID_CHARACTERS = 4

_NO_TERMS = Terms()


class Goals:
    """The goals of one project: those that are running or paused, and those that are archived."""

    def __init__(
        self,
        project: str | os.PathLike[str] = ".",
        *,
        model: str | None = None,
        director: str | None = None,
        provider: str | None = None,
        think: bool | None = None,
    ) -> None:
        if not is_language_chosen():
            choose_language()
        if not (folder := typed_path(os.fspath(project))).is_dir():
            raise UserError(t("batch.no_project", path=folder), "not_found")
        self.places = Places.of(folder)
        models = {"model": model, "director_model": director, "provider": provider, "thinking": think}
        self._flags: Layer = {"models": {name: value for name, value in models.items() if value is not None}}
        self._config: Config | None = None
        self._shared_budget: SharedBudget | None = None
        self._command_name = SHELL_COMMAND
        self._started: dict[str, Goal] = {}
        self._archive_summaries: dict[Path, GoalSummary] = {}

    @classmethod
    def for_face(
        cls,
        settings: Config | Places,
        *,
        shared_budget: SharedBudget | None = None,
        command_name: str = SHELL_COMMAND,
    ) -> Goals:
        """For a face that has read the settings itself, or needs none. `command_name` is how its advice begins."""
        places = settings if isinstance(settings, Places) else settings.places
        goals = cls(places.project)
        goals.places, goals._config = places, None if isinstance(settings, Places) else settings
        goals._shared_budget, goals._command_name = shared_budget, command_name
        return goals

    async def start(self, terms: Terms, *, approved: bool = False, detach: bool = False) -> Goal:
        """Begins a goal. `approved` says yes to its plan in advance.

        It runs as a task of this event loop, or with `detach` in a process of its own.
        """
        return await self.open(Opening("start", terms, approved), detach)

    async def resume(
        self,
        message: str = "",
        terms: Terms = _NO_TERMS,
        *,
        archive: str | None = None,
        approved: bool = False,
        can_ask: bool = True,
        id: str | None = None,
        detach: bool = False,
    ) -> Goal:
        """Continues the paused goal, or else reopens `archive` or the newest archive that was not achieved."""
        return await self.open(Opening("resume", terms, approved, can_ask, message, archive, id), detach)

    async def follow_up(
        self, terms: Terms, *, id: str | None = None, approved: bool = False, detach: bool = False
    ) -> Goal:
        """Begins a goal that knows an ended one, and keeps its checks and its branch."""
        return await self.open(Opening("follow_up", terms, approved, id=id), detach)

    async def prove(
        self,
        terms: Terms = _NO_TERMS,
        *,
        base: str | None = None,
        html: str | os.PathLike[str] | None = None,
        on_event: Emit = lambda event: None,
    ) -> ChangeTried:
        """Proves all that differs from the commit `base`, with no model and no goal. `html` gets the review page."""
        config = self._read_config(on_event)
        checked = checked_terms(config, well_formed(terms, Terms))
        proof_terms = ProofTerms(
            checks=checked.checks,
            rules=checked.rules,
            holdout=checked.holdout,
            allow_failing=tuple(dict.fromkeys(checked.allow_failing)),
            junit=tuple(dict.fromkeys(checked.junit)),
            proof_time=proof_time_of(config, checked),
        )
        with locked(self.places):
            return await prove_branch(config, proof_terms, base, on_event, Path(html) if html else None)

    def current(self) -> Goal | None:
        """A goal that is running or paused: the checkout's, or else the last that was run in a worktree."""
        return next(iter(self.open_goals()), None)

    def open_goals(self) -> builtins.list[Goal]:
        """Those that are running or paused, in this process or in another."""
        return [self._goal(stored) for stored in self._kept()]

    def list(self) -> builtins.list[Goal]:
        """The open goals, and then the archived ones, newest first."""
        return [*self.open_goals(), *map(self._archived_in, archive_store.archive_folders(self.places))]

    def get(self, id: str) -> Goal:
        """By its id, by the first characters of that, or by its branch."""
        return self._goal(self._stored(id))

    def choose(self, id: str | None = None, archive: str | None = None) -> Goal:
        """The one named, else the only open one, else the newest archive."""
        return self._goal(self._chosen(id, archive))

    def summaries(self) -> builtins.list[GoalSummary]:
        """Of every goal, in the order of `list`. Each archive is read once, for a screen that asks every second."""
        open_ones, folders = map(_summary_of, self.open_goals()), archive_store.archive_folders(self.places)
        for folder in {*folders} - self._archive_summaries.keys():
            self._archive_summaries[folder] = _summary_of(self._archived_in(folder))
        summaries = [*open_ones, *(self._archive_summaries[folder] for folder in folders)]
        return builtins.list({each.id or id(each): each for each in summaries}.values())  # one may have just ended

    def unseen_ids(self) -> builtins.list[str]:
        """Of the detached goals that nobody has followed to their result. Some may still be running."""
        return [mark.name for mark in unseen_folder(self.places).glob("*")]

    def archives(self) -> builtins.list[Archived]:
        return archive_store.list_archives(self.places)

    def archived(self, name: str | None = None) -> Goal:
        """The goal in the archive of this name or path, or else in the newest."""
        return self._archived_in(self._archive_folder(name))

    def delete_archives(self, archives: Iterable[Archived]) -> builtins.list[str]:
        """For good, with their snapshots and worktrees. Returns a line for each thing that is kept, and why."""
        from nexforge.goal.next_steps.discard import delete_archives

        return delete_archives(self.places, [archive_store.archive_named(self.places, each.name) for each in archives])

    def status(self) -> GoalResult:
        """That of the current goal, or `none`."""
        goal = self.current()
        return goal.status() if goal else GoalResult("none", t("goal.none"), id="", seq=0)

    def resumable(self) -> Goal:
        """The one that `resume` would go on with."""
        return self._goal(self._resumable())

    def recover(self) -> builtins.list[str]:
        """Puts right what a killed goal left behind, and returns what to tell the user."""
        removed = self.remove_abandoned_worktrees()
        if not self.places.has_open_goal or GoalLock(self.places).is_taken():
            return removed
        with locked(self.places) as told:
            return [*removed, *told]

    def remove_abandoned_worktrees(self) -> builtins.list[str]:
        """Those that a kill left half made, which no goal lists. Returns what to tell the user."""
        return remove_abandoned_worktrees(self.places)

    def changing_settings(self) -> contextlib.AbstractContextManager[None]:
        """Around the user's own change to the project's settings, which a running goal would else undo."""
        return StateBackup(self.places).changing("config.toml")

    async def start_ticket(self, terms: Terms, ticket: Ticket) -> Goal:
        return await self.open(Opening("start", replace(terms, worktree=True), approved=True, ticket=ticket))

    async def move(self, goal: Goal, move: Moved, detach: bool = False) -> Goal:
        """Reopens an ended goal on another commit, where its developer makes the work fit."""
        return await self.open(Opening("resume", _NO_TERMS, approved=True, id=goal.id, move=move), detach)

    async def queue_follow_up(self, terms: Terms, goal: Goal, approved: bool = False) -> str:
        """Behind a goal that is running. It begins in a worker of its own. Returns what to tell the user."""
        config, follow_ups = self._read_config(lambda event: None), FollowUps(self.places, goal.id)
        self.check_follow_up(terms, goal)
        masked = replace(terms, text=config.keys.mask(terms.text))
        follow_ups.add(config, Opening("follow_up", masked, approved))
        status = await asyncio.to_thread(goal.status)
        if status.status == "achieved" and (notice := await finish_in_thread(follow_ups.after_ending, True)):
            return notice.text  # it has ended at this very moment
        return t("next.follow_up_queued", id=short_id(goal.id))

    def check_follow_up(self, terms: Terms, goal: Goal) -> None:
        """So that nobody waits for hours to learn of a slip."""
        if goal.is_ticket:
            raise UserError(t("next.follow_up_of_ticket"), "goal_running")
        if not terms.text.strip():
            raise UserError(t("goal.empty"))
        _require_same_place(terms, goal.is_in_worktree)
        self.check_terms(self._read_config(lambda event: None), terms)

    def move_checkout(self, target: str, head: str, commit: str, on_event: Emit) -> None:
        """Fast-forwards it, if it is still on the branch `target` at `head`. Blocking."""
        from nexforge.goal.next_steps.merge import move_checkout

        config = self._read_config(on_event)
        with locked(self.places):
            move_checkout(config, on_event, target, head, commit)

    def new_branch(self, words: str) -> tuple[str, str]:
        """A free name for one, and the checkout's last commit. It raises what a goal's worktree would."""
        _, head = require_repository(self.places.project)
        return free_branch(self.places, words), head

    def own_test_commands(self) -> tuple[str, ...]:
        project = self.places.project
        return own_test_commands(project, functools.partial(read_from_project, project))

    def review_page(self, title: str, overview: Sequence[Block], goals: dict[str, Goal]) -> str:
        """One page for several goals, each under its heading."""
        from nexforge.proof.review.page import page_of_several

        return page_of_several(title, overview, {heading: goal.review_part for heading, goal in goals.items()})

    @staticmethod
    def check_terms(config: Config, terms: Terms) -> None:
        """Raises what `start` would raise for the text, the checks, the globs and the developer's command."""
        require_fitting_measure(checked_terms(config, well_formed(terms, Terms)), None)
        require_short_enough(terms.text)
        first_requirements(terms.text, None)

    @staticmethod
    def outside_program(developer: str | None) -> str:
        """The name of the program that this term makes the developer. Empty for NexForge's own."""
        return outside_name(developer)

    @staticmethod
    def export_unstarted(text: str, checks: Sequence[str], status: str, reason: str) -> dict[str, bytes]:
        """The receipt's files for a goal that never began."""
        return receipt_files(replace(bare_receipt(status, reason, text, checks), changes=[]))

    def _read_config(self, emit: Emit) -> Config:
        if self._config:
            return self._config
        told = self.recover()  # before the project's settings are read, which may be forged
        config = load_config(self.places, self._flags)
        for text in [*told, *config.notices()]:
            emit(Notice(text, "warning"))
        return config

    async def open(self, opening: Opening, detach: bool = False) -> Goal:
        """What `start`, `resume` and `follow_up` share, and what a worker is given."""
        stream = EventStream()
        with own_language(language()):
            try:
                config = self._read_config(stream.add)
                message = well_formed(Say(opening.message), Say).text
                opening = replace(opening, terms=well_formed(opening.terms, Terms), message=message)
                if not detach:
                    if text := opening.terms.text or message:
                        await hooks_in_checkout(config, stream.add).check_prompt(text, is_first=True)
                    return await self._run_here(config, opening, stream)
                report = await asyncio.to_thread(start_worker, config.places, WORKER, order_for(config, opening))
            except UserError as error:
                for notice in stream.early:  # no stream will ever carry them
                    error.add_note(notice.text if isinstance(notice, Notice) else repr(notice))
                raise
            return Goal(self._stored(report.id), self._read_config, self._command_name, None, report.last_earlier_seq)

    async def _run_here(self, config: Config, opening: Opening, stream: EventStream) -> Goal:
        setup = RunSetup(config, stream.add, opening.approved or not opening.can_ask, None, self._shared_budget)
        earlier = self._goal_to_go_on_from(opening)
        wants_worktree = config.settings.goal.worktree if opening.terms.worktree is None else opening.terms.worktree
        is_new_worktree = wants_worktree and not earlier
        places = earlier.places if earlier else config.places
        if is_new_worktree:
            places = await finish_in_thread(new_worktree, setup, opening.terms, opening.ticket)
        config = replace(config, places=places)
        async with contextlib.AsyncExitStack() as cleanup:
            extensions = Extensions(config, stream.add)
            cleanup.push_async_callback(extensions.aclose)
            try:
                runner = _runner_for(dataclasses.replace(setup, config=config, extensions=extensions), opening, earlier)
            except UserError:
                if is_new_worktree:
                    remove_worktree(places)
                raise
            stored = StoredGoal(places)
            run = LocalRun(config, stored, runner, stream, cleanup.pop_all())
        self._started[stored.id] = goal = Goal(stored, self._read_config, self._command_name, run)
        await asyncio.sleep(0)  # a task that is cancelled before its first step would never release the lock
        return goal

    def _goal_to_go_on_from(self, opening: Opening) -> StoredGoal | None:
        if opening.kind == "start":
            return None
        is_named = opening.id or opening.archive or opening.kind == "follow_up"
        earlier = self._chosen(opening.id, opening.archive) if is_named else self._resumable()
        if not earlier.is_kept:
            earlier.require_files()
        elif earlier.is_running:
            raise UserError(t("next.still_running"), "goal_running")
        elif opening.kind == "follow_up":
            raise UserError(t("next.still_paused"), "goal_paused")
        _require_same_place(opening.terms, is_in_worktree=bool(earlier.places.worktree))
        return earlier

    def _goal(self, stored: StoredGoal) -> Goal:
        started = self._started.get(stored.id)
        if started and started.is_running:
            return started
        return Goal(stored, self._read_config, self._command_name)

    def _archived_in(self, folder: Path) -> Goal:
        return Goal(StoredGoal(self.places, folder), self._read_config, self._command_name)

    def _kept(self) -> builtins.list[StoredGoal]:
        worktrees = [places for places, _ in worktrees_of(self.places) if is_there(places)]
        worktrees.sort(key=lambda places: -GoalFolder(places).last_run_time)
        return [StoredGoal(places) for places in (self.places, *worktrees) if GoalFolder(places).has_goal]

    def _stored(self, name: str) -> StoredGoal:
        typed = name.strip().lower()
        on_branch = [
            record.goals[-1] for _, record in worktrees_of(self.places) if record.branch == typed and record.goals
        ]
        start = typed
        if on_branch:
            start = on_branch[0]
        elif len(typed) < MIN_ID_CHARACTERS:
            raise UserError(t("goal.unknown", id=name[:80]), "not_found")
        found = {stored.id: stored for stored in self._kept() if stored.id.startswith(start)}
        if start not in found:
            for folder in archive_store.archive_folders(self.places):
                goal_id = goal_id_in(folder)
                if goal_id.startswith(start) and goal_id not in found:
                    found[goal_id] = StoredGoal(self.places, folder)
        if not found:
            raise UserError(t("goal.unknown", id=name[:80]), "not_found")
        return self._only(builtins.list(found.values()))

    def _chosen(self, id: str | None, archive: str | None) -> StoredGoal:
        if id is not None:
            return self._stored(id)
        if not archive and (kept := self._kept()):
            return self._only(kept)
        return StoredGoal(self.places, self._archive_folder(archive))

    def _archive_folder(self, name: str | None) -> Path:
        if name:
            return archive_store.archive_named(self.places, name)
        if not (folders := archive_store.archive_folders(self.places)):
            raise UserError(t("archive.none"), "not_found")
        return folders[0]

    def _resumable(self) -> StoredGoal:
        if kept := self._kept():
            return self._only(kept)
        return StoredGoal(self.places, archive_store.archive_to_reopen(self.places, None))

    def _only(self, goals: builtins.list[StoredGoal]) -> StoredGoal:
        if len(goals) > 1:
            table = goal_table([_summary_of(self._goal(stored)) for stored in goals])
            advice = t("away.name_one" if self._command_name == SHELL_COMMAND else "away.pick_one")
            raise UserError(f"{advice}\n{table}", "ambiguous")
        return goals[0]


def _require_same_place(terms: Terms, is_in_worktree: bool) -> None:
    """For a goal that is resumed, or followed up."""
    if terms.worktree not in (None, is_in_worktree):
        raise UserError(t("worktree.stays_in_worktree" if is_in_worktree else "worktree.stays_in_checkout"))


def _runner_for(setup: RunSetup, opening: Opening, earlier: StoredGoal | None) -> Runner:
    if not earlier:
        return start_goal(setup, opening.terms, ticket=opening.ticket)
    if opening.kind == "follow_up":
        return start_goal(setup, opening.terms, earlier.read_state())
    archive = None if earlier.is_kept else earlier.folder.name
    return resume_goal(
        setup, opening.terms, opening.message, archive, opening.approved or opening.can_ask, opening.move
    )


def _summary_of(goal: Goal) -> GoalSummary:
    """A damaged goal is listed too."""
    try:
        return goal.summary()
    except UserError as error:
        return GoalSummary("paused" if goal.is_open else "failed", str(error), cause="error", id=goal.id, seq=0)
