"""One goal of a batch, from its clone to its patch. The same code runs here and on a worker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from nexforge.base.storage import discard, write_atomically
from nexforge.base.text import listed
from nexforge.base.wording import t, use_language
from nexforge.batch.clone import Patch, make_clone, patch_of
from nexforge.batch.events import Charged, GoalEnded
from nexforge.batch.file import Entry
from nexforge.batch.source import Source
from nexforge.commands import Pause
from nexforge.config.keys import Keys
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.events import Event, GoalResult, Notice, Passing, Usage
from nexforge.goal.service import Goal, Goals
from nexforge.system.log import explain
from nexforge.system.project import Project

POLL_SECONDS = 0.5
PATCH = "changes.patch"


class Job(Struct, frozen=True):
    """All that a machine needs in order to run one goal of a batch."""

    id: str  # the same in every run, so that a machine finds what it has begun
    entry: Entry
    source: Source
    batch_budget_usd: float
    flags: dict[str, Any]
    language: str


class Outcome(Struct, frozen=True):
    """What comes back from a job: its result and its files."""

    ended: GoalEnded
    files: dict[str, bytes] = {}
    is_at_own_limit: bool = False  # only a higher one in the file can take it further
    charged: Charged | None = None  # a worker's last event may come after its result, or never


class BatchConnection(Protocol):
    """How a job reports to its batch, and learns of the shared budget and of a pause."""

    def tell(self, event: Event) -> None: ...

    def spent_by_all(self) -> float: ...

    def reason_to_pause(self) -> str: ...


class _Begun(Struct):
    """The record that a job's clone is complete."""

    base: str
    subfolder: str
    version: int = 1


def work_folder(home: Path, job_id: str) -> Path:
    """In the home, which a sandbox hides, so that no goal can reach another's clone."""
    return home / "batches" / job_id


def failure(name: str, error: BaseException, keys: Keys, places: Places | None = None) -> Outcome:
    return Outcome(GoalEnded(name, "failed", explain(error, places, keys), cause="error"))


async def run_job(job: Job, home: Path, connection: BatchConnection) -> Outcome:
    """Whatever goes wrong is this goal's outcome."""
    keys = Keys()
    try:
        keys = Keys.to_mask(Places(home, home))
        return await _JobRun(job, home, keys, connection).run()
    except Exception as error:
        return failure(job.entry.name, error, keys, Places(home, home))


class _JobRun:
    """One attempt at a job on this machine."""

    def __init__(self, job: Job, home: Path, keys: Keys, connection: BatchConnection) -> None:
        self._job, self._connection, self._folder = job, connection, work_folder(home, job.id)
        self._clone = Project(Places(self._folder / "clone", home), keys, job.id)
        self._goal: Goal | None = None
        self._charged: float | None = None

    async def run(self) -> Outcome:
        work = asyncio.create_task(self._run())
        try:
            while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                if reason := self._connection.reason_to_pause():
                    if not self._goal:
                        return Outcome(GoalEnded(self._job.entry.name, "paused", reason, cause="user_paused"))
                    if self._goal.is_running:
                        await self._goal.send(Pause(reason))
                    break
            return await work
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _run(self) -> Outcome:
        achieved = self._folder / "achieved"
        async with self._alone():
            if achieved.exists():  # its result was lost on the way
                return msgspec.msgpack.decode(achieved.read_bytes(), type=Outcome)
            begun = await self._cloned()
            config = self._config_at(self._clone.root / begun.subfolder)
            goals = Goals.for_face(config, shared_budget=self._reason_not_to_spend)
            archives = goals.archives()
            if goals.current() or not archives or archives[0].status != "achieved":
                await self._run_goal(goals, config, is_new=not (archives or goals.current()))
            outcome = await self._outcome(goals.choose(), config, begun)
            if not outcome.ended.clone:
                write_atomically(achieved, msgspec.msgpack.encode(outcome))
                await asyncio.to_thread(goals.delete_archives, goals.archives())
                for folder in (self._clone.root, config.places.private):
                    await asyncio.to_thread(discard, folder)
            return outcome

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """An earlier run's job may still be winding down."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self._folder / "lock", timeout=0)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                await asyncio.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    async def _cloned(self) -> _Begun:
        mark = self._folder / "begun.json"
        if not (mark.exists() and self._clone.root.exists()):
            base = await make_clone(self._clone, self._job.source, self._tell)
            write_atomically(mark, msgspec.json.encode(_Begun(base, self._job.source.subfolder)))
        return msgspec.json.decode(mark.read_bytes(), type=_Begun)

    def _config_at(self, project: Path) -> Config:
        places = Places(project, self._clone.places.home)
        told = Goals.for_face(places).recover()
        try:
            config = load_config(places, self._job.flags)
        finally:
            use_language(self._job.language)  # not that of a worker, or of a project's own settings
        names = listed(list(dict.fromkeys(request.name for request in config.untrusted)), 12)
        told += config.warnings
        if names:
            told.append(t("batch.untrusted", names=names))
        for text in told:
            self._tell(Notice(text, "warning"))
        return config

    async def _run_goal(self, goals: Goals, config: Config, is_new: bool) -> None:
        terms = replace(self._job.entry.terms, worktree=False)  # the clone is the goal's own already
        if terms.max_rounds is None:
            terms = replace(terms, max_rounds=config.settings.ui.max_rounds)
        if is_new:
            self._goal = await goals.start(terms, approved=True)
        else:
            self._goal = await goals.resume(terms=replace(terms, text="", checks=(), protect=(), unprotect=()))
        async with contextlib.aclosing(self._goal) as goal:
            self._charge(goal)
            async for event in goal.events():
                self._tell(event)
                if isinstance(event, Usage):
                    self._charge(goal)

    async def _outcome(self, goal: Goal, config: Config, begun: _Begun) -> Outcome:
        result = goal.status()
        is_at_own_limit = result.cause in ("rounds", "budget")
        reason = t(f"batch.ending_{result.cause}") if is_at_own_limit else result.reason
        files, names = await asyncio.to_thread(goal.export, reason)
        made = None
        if names is not None:
            made = {Path(begun.subfolder, name).as_posix() for name in names}
        # In the sandbox, since the developer may have left a program for git to run.
        clone = replace(self._clone, keys=config.keys, sandbox=goal.sandbox_around(self._clone.places))
        patch = await patch_of(clone, begun.base, made)
        left_out = patch.left_out
        if result.status == "achieved" and (failing := await self._failing_with(patch, goal, begun)):
            reason = t("batch.patch_fails", checks=listed(failing, 5))
            result = replace(result, status="failed", proof="none", cause="error", metric=None)
            files, _ = await asyncio.to_thread(goal.export, reason, has_failed=True)
        files[PATCH] = patch.data
        ended = GoalEnded(
            self._job.entry.name,
            result.status,
            reason,
            result.rounds,
            result.proof,
            base=begun.base,
            cause=result.cause,
            id=goal.id,
            metric=result.metric or None,
        )
        if left_out or result.status != "achieved":
            ended = replace(ended, clone=str(config.places.project), left_out=tuple(left_out))
        return Outcome(ended, files, is_at_own_limit, _charge_of(goal))

    async def _failing_with(self, patch: Patch, goal: Goal, begun: _Begun) -> Sequence[str]:
        """The checks that the patch fails, where it does not give the files that were proved."""
        lacking = [Path(name) for name in (*patch.left_out, *patch.by_products)]
        names = [
            name.relative_to(begun.subfolder).as_posix() for name in lacking if name.is_relative_to(begun.subfolder)
        ]
        return await goal.failing_without(names, self._tell) if names else ()

    def _reason_not_to_spend(self) -> str:
        if self._goal:  # its last event may not have been read yet
            self._charge(self._goal)
        budget = self._job.batch_budget_usd
        is_spent = budget and self._connection.spent_by_all() >= budget
        return t("batch.budget_spent", budget=f"{budget:g}") if is_spent else ""

    def _tell(self, event: Event) -> None:
        if not isinstance(event, Passing | GoalResult):
            self._connection.tell(event)

    def _charge(self, goal: Goal) -> None:
        if (charge := _charge_of(goal)).budget_used != self._charged:
            self._charged = charge.budget_used
            self._connection.tell(charge)


def _charge_of(goal: Goal) -> Charged:
    status = goal.status()
    return Charged(status.cost_usd, status.unpriced_tokens or 0, id=goal.id)
