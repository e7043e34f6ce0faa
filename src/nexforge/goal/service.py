"""`Goals` and `Goal`: the only way into the goal loop. Commands go in, and numbered events come out.

What `manual/python.md` lists is public. The other members serve NexForge's own faces.
"""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from nexforge.commands import Approve, Command, Pause, Rollback, Say, SetLimit, SetTerm, SkipTurn, Stop, Terms
from nexforge.config.loading import Config, Layer, choose_language, load_config
from nexforge.config.places import Places, typed_path
from nexforge.errors import UserError
from nexforge.events import Archived, ChangeTried, Emit, Event, GoalResult, Notice, Progress, ProofTried
from nexforge.extensions.registry import Extensions
from nexforge.figures import SHELL_COMMAND
from nexforge.goal.limits import SharedBudget
from nexforge.goal.machine.state import State
from nexforge.goal.opening import resume_goal, start_goal
from nexforge.goal.proof.branch import prove_branch
from nexforge.goal.proof.sandbox import confine, sandbox_for
from nexforge.goal.recovery import locked
from nexforge.goal.report.diff import FileDiff, GoalDiff
from nexforge.goal.report.events import progress_of
from nexforge.goal.report.on_finish import run_on_finish
from nexforge.goal.report.plan_page import plan_page
from nexforge.goal.report.receipt import bare_receipt, receipt_files
from nexforge.goal.report.stream import EventStream
from nexforge.goal.roles.outside import outside_name
from nexforge.goal.runner import Runner, RunSetup
from nexforge.goal.snapshots.rollback import target_named
from nexforge.goal.store import archive as archive_store
from nexforge.goal.store.backup import StateBackup
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import count_facts
from nexforge.goal.store.lock import GoalLock
from nexforge.goal.stored import StoredGoal, running_status
from nexforge.goal.terms import changes_for, checked_terms, terms_shown, well_formed
from nexforge.threads import finish_in_thread
from nexforge.tools.sandbox import Sandbox
from nexforge.wording import is_language_chosen, language, own_language, t

__all__ = ["FileDiff", "Goal", "GoalDiff", "Goals"]

_NO_TERMS = Terms()


class Goals:
    """The goals of one project: the one that is running or paused, and those that are archived."""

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
        self._extensions: Extensions | None = None
        self._shared_budget: SharedBudget | None = None
        self._command_name = SHELL_COMMAND
        self._started: Goal | None = None

    @classmethod
    def for_face(
        cls,
        settings: Config | Places,
        *,
        extensions: Extensions | None = None,
        shared_budget: SharedBudget | None = None,
        command_name: str = SHELL_COMMAND,
    ) -> Goals:
        """For a face that has read the settings itself, or needs none. `command_name` is how its advice begins."""
        places = settings if isinstance(settings, Places) else settings.places
        goals = cls(places.project)
        goals.places, goals._config = places, None if isinstance(settings, Places) else settings
        goals._extensions, goals._shared_budget, goals._command_name = extensions, shared_budget, command_name
        return goals

    async def start(self, terms: Terms, *, approved: bool = False) -> Goal:
        """Begins a goal, which then runs as a task of this event loop. `approved` says yes to its plan in advance."""
        return await self._run(approved, lambda setup: start_goal(setup, well_formed(terms, Terms)))

    async def resume(
        self,
        message: str = "",
        terms: Terms = _NO_TERMS,
        *,
        archive: str | None = None,
        approved: bool = False,
        can_ask: bool = True,
    ) -> Goal:
        """Continues the paused goal, or else reopens `archive` or the newest archive that was not achieved."""

        def reopen(setup: RunSetup) -> Runner:
            text = well_formed(Say(message), Say).text
            return resume_goal(setup, well_formed(terms, Terms), text, archive, approved or can_ask)

        return await self._run(approved or not can_ask, reopen)

    async def prove(
        self, terms: Terms = _NO_TERMS, *, base: str | None = None, on_event: Emit = lambda event: None
    ) -> ChangeTried:
        """Proves all that differs from the commit `base`, committed or not, with no model and no goal."""
        config = self._read_config(on_event)
        checked = checked_terms(config, well_formed(terms, Terms))
        with locked(self.places):
            return await prove_branch(config, checked, base, on_event)

    def current(self) -> Goal | None:
        """The goal that is running or paused, in this process or in another."""
        if self._started and self._started.is_running:
            return self._started
        return Goal(self, StoredGoal(self.places)) if GoalFolder(self.places).has_goal else None

    def list(self) -> builtins.list[Goal]:
        """The current goal, and then the archived ones, newest first."""
        archived = [Goal(self, StoredGoal(self.places, each)) for each in archive_store.archive_folders(self.places)]
        return [current, *archived] if (current := self.current()) else archived

    def get(self, id: str) -> Goal:
        for goal in self.list():
            if id and goal.id == id:
                return goal
        raise UserError(t("goal.unknown", id=id), "not_found")

    def archives(self) -> builtins.list[Archived]:
        return archive_store.list_archives(self.places)

    def archived(self, name: str | None = None) -> Goal:
        """The goal in the archive of this name or path, or else in the newest."""
        folders = (
            [archive_store.archive_named(self.places, name)] if name else archive_store.archive_folders(self.places)
        )
        if not folders:
            raise UserError(t("archive.none"), "not_found")
        return Goal(self, StoredGoal(self.places, folders[0]))

    def delete_archives(self, archives: Iterable[Archived]) -> None:
        """For good, with their snapshots."""
        for archive in archives:
            archive_store.delete_archive(self.places, archive_store.archive_named(self.places, archive.name))

    def status(self) -> GoalResult:
        """That of the current goal, or `none`."""
        goal = self.current()
        return goal.status() if goal else GoalResult("none", t("goal.none"), id="", seq=0)

    def latest(self, archive: str | None = None) -> Goal:
        """The one named, else the current one, else the newest archive."""
        return self.archived(archive) if archive else self.current() or self.archived()

    def resumable(self) -> Goal:
        """The one that `resume` would go on with."""
        return self.current() or self.archived(archive_store.archive_to_reopen(self.places, None).name)

    def recover(self) -> builtins.list[str]:
        """Puts right what a killed goal left behind, and returns what to tell the user."""
        if not self.places.has_open_goal or GoalLock(self.places).is_taken():
            return []
        with locked(self.places) as told:
            return told

    def changing_settings(self) -> contextlib.AbstractContextManager[None]:
        """Around the user's own change to the project's settings, which a running goal would else undo."""
        return StateBackup(self.places).changing("config.toml")

    @staticmethod
    def check_terms(config: Config, terms: Terms) -> None:
        """Raises what `start` would raise for the checks, the globs and the developer's command."""
        checked_terms(config, well_formed(terms, Terms))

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

    async def _run(self, approved: bool, open_goal: Callable[[RunSetup], Runner]) -> Goal:
        stream = EventStream()
        async with contextlib.AsyncExitStack() as cleanup:
            with own_language(language()):
                try:
                    config = self._read_config(stream.add)
                    if not (extensions := self._extensions):
                        extensions = Extensions(config, stream.add)
                        cleanup.push_async_callback(extensions.aclose)
                    runner = open_goal(RunSetup(config, stream.add, approved, extensions, self._shared_budget))
                except UserError as error:
                    for notice in stream.early:  # no stream will ever carry them
                        error.add_note(notice.text if isinstance(notice, Notice) else repr(notice))
                    raise
                self._started = goal = Goal(self, StoredGoal(self.places), stream)
                goal._begin(config, runner, cleanup.pop_all())
        await asyncio.sleep(0)  # a task that is cancelled before its first step would never release the lock
        return goal


class Goal:
    """One goal. It may be running in this process or in another, or be paused, or be archived."""

    def __init__(self, goals: Goals, stored: StoredGoal, stream: EventStream | None = None) -> None:
        """`Goals` makes these."""
        self.id = stored.id
        self._goals, self._stored, self._language = goals, stored, language()
        self._stream = stream or EventStream()
        self._config: Config | None = None
        self._runner: Runner | None = None
        self._task: asyncio.Task[GoalResult] | None = None

    def __repr__(self) -> str:
        return f"<Goal {self.id}>"

    @property
    def text(self) -> str:
        return self._state.start.goal

    @property
    def plan(self) -> str:
        """The director's plan, or nothing if there is none yet."""
        return self._state.plan

    @property
    def is_running(self) -> bool:
        """Whether it runs in this process, and has not yet reached an ending."""
        return bool(self._runner and not self._runner.state.ending)

    def status(self) -> GoalResult:
        """Where it stands now. It is no part of the stream, so its `seq` is 0."""
        with own_language(self._language):
            status = running_status(self._state) if self._runner else self._stored.status()
        return replace(status, id=self.id, seq=0)

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """This run's events whose `seq` is above `after`, up to its result. There are none if it did not run here."""
        if self._task:
            async for event in self._stream.read(after):
                yield event
            await self._finish()

    async def wait(self) -> GoalResult:
        """The result of this run. For a goal that did not run here, its status."""
        await self._finish()
        return self._task.result() if self._task and not self._task.cancelled() else self.status()

    async def send(self, command: Command) -> Event | None:
        """Raises `UserError` if it cannot be done. `Pause`, `Stop` and `Rollback` return when it has been.

        A running goal answers in its events. The answer of any other is returned.
        """
        with own_language(self._language):
            command = well_formed(command, cast("type[Command]", Command))
            if self._runner and self.is_running and not isinstance(command, Rollback):
                _steer(self._runner, self._read_config(), command)
                if isinstance(command, Pause | Stop):
                    await self._finish()
                return None
            if isinstance(command, Rollback):
                await self._pause_for_rollback(str(command.target))
            await self._finish()
            self._begin_numbering()
            return self._stream.numbered(await finish_in_thread(self._change_stored, command))

    def diff(self, round: int | None = None) -> GoalDiff:
        """What it changed in this round, or in all of them."""
        with own_language(self._language):
            return self._stored.diff(round)

    async def verify(self, on_event: Emit = lambda event: None) -> ProofTried:
        """Tries its proof again on today's files, with no model."""

        def emit(event: Event) -> None:
            on_event(self._stream.numbered(event))

        with own_language(self._language):
            self._begin_numbering()
            return self._stream.numbered(await self._stored.verify(self._goals._read_config(emit), emit))

    async def aclose(self) -> None:
        """Ends its run at once, if it has one here. The goal is then paused, as after a kill."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    @property
    def is_approved(self) -> bool:
        return self._state.approved

    @property
    def is_running_anywhere(self) -> bool:
        return self._stored.is_running

    @property
    def was_run_here(self) -> bool:
        return GoalFolder(self._goals.places).was_run_here(self.id)

    @property
    def progress(self) -> Progress:
        return progress_of(self._state)

    @property
    def plan_page(self) -> str:
        """The plan with its milestones, as Markdown."""
        state = self._state
        return plan_page(state) if state.plan else ""

    async def rollback_question(self, target: str) -> str:
        """What a rollback would do. Like the rollback itself, it first pauses a goal that runs here."""
        await self._pause_for_rollback(target)
        await self._finish()
        return await finish_in_thread(self._stored.rollback_question, target)

    def export(self, reason: str) -> tuple[dict[str, bytes], list[str] | None]:
        """Its receipt with this reason and its pages, by name. Also the files that it added or changed, if known."""
        return self._stored.export(reason)

    def sandbox_around(self, places: Places) -> Sandbox:
        """Its sandbox, for a folder that holds its project."""
        config = self._read_config()
        sandbox = sandbox_for(replace(config, places=places))
        confine(sandbox, config, self._state)
        return sandbox

    @property
    def _state(self) -> State:
        return self._runner.state if self._runner else self._stored.read_state()

    def _read_config(self) -> Config:
        return self._config or self._goals._read_config(lambda event: None)

    def _begin_numbering(self) -> None:
        self._stream.begin(self.id, count_facts(self._stored.folder))

    def _begin(self, config: Config, runner: Runner, cleanup: contextlib.AsyncExitStack) -> None:
        async def run() -> GoalResult:
            try:
                async with cleanup:
                    result = await runner.run()
                    self._runner = None
                    # Before the result is published, since a failure of the command must not follow the last event.
                    await run_on_finish(
                        config, replace(result, id=self.id, seq=self._stream.next_seq), self._stream.add
                    )
                return self._stream.publish(result)
            finally:
                self._runner = None
                self._stream.close()

        self._config, self._runner = config, runner
        self._begin_numbering()
        self._task = asyncio.create_task(run())

    async def _finish(self) -> None:
        """Waits for the run's end, and raises what broke it. Giving up the wait leaves the run alone."""
        if self._task:
            await asyncio.wait([self._task])
            if not self._task.cancelled():
                self._task.result()

    async def _pause_for_rollback(self, target: str) -> None:
        if self._runner and self.is_running:
            target_named(self._runner.state, target)  # a slip must not pause the goal
            self._runner.pause()

    def _change_stored(self, command: Command) -> Event:
        match command:
            case Stop():
                return Notice(self._stored.stop())
            case Rollback(target):
                return self._stored.roll_back(str(target), self._goals._command_name)
            case SetLimit() | SetTerm():
                config = self._read_config()
                return terms_shown(config, self._stored.amend(lambda state: changes_for(config, state, command)))
            case Pause() if (status := self._stored.status()).status != "running":
                return status
        raise UserError(t("goal.not_running"), "not_running")


def _steer(
    runner: Runner, config: Config, command: Approve | Say | Pause | Stop | SkipTurn | SetLimit | SetTerm
) -> None:
    match command:
        case Approve():
            runner.approve()
        case Say(text):
            runner.say(text)
        case Pause(reason, cause):
            runner.pause(reason, cause)
        case Stop():
            runner.stop()
        case SkipTurn():
            if not runner.skip_turn():
                raise UserError(t("app.no_turn_running"), "not_running")
        case SetLimit() | SetTerm():
            runner.amend(*changes_for(config, runner.state, command))
