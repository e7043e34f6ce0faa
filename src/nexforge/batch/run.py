"""One run of a batch: it hands out each goal that is not finished, and stores what comes back."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Protocol

import msgspec

from nexforge.base.storage import discard
from nexforge.base.wording import language, t
from nexforge.batch.events import BatchEnded, Charged, GoalEnded
from nexforge.batch.file import Batch, Entry
from nexforge.batch.job import Job, Outcome, failure, run_job, work_folder
from nexforge.batch.results import Results
from nexforge.batch.source import source_of
from nexforge.config.loading import Config
from nexforge.events import Event, EventData, Notice

Listener = Callable[[EventData, str], None]  # with the worker that sent it


class Workers(Protocol):
    """Other machines that can run jobs."""

    async def run(self, job: Job, on_event: Listener, last_worker: str) -> Outcome: ...

    def pause(self, reason: str) -> None: ...


class BatchRun:
    """One run of `nf batch`, from its first job to its result."""

    def __init__(self, config: Config, batch: Batch, results: Results, show: Callable[[EventData], None]) -> None:
        self._config, self._batch, self._results, self._show = config, batch, results, show
        self._workers: Workers | None = None
        self._pause = ""

    def pause(self, reason: str) -> None:
        self._pause = reason
        if self._workers:
            self._workers.pause(reason)

    async def run(self, jobs: int, workers: Workers | None = None) -> BatchEnded:
        """Without workers, on this machine."""
        self._workers, room = workers, asyncio.Semaphore(jobs)
        ended = await asyncio.gather(*(self._run_entry(entry, room) for entry in self._batch.entries))
        achieved, spent = sum(each.status == "achieved" for each in ended), sum(self._results.spent.values())
        figures = (len(ended), achieved, round(spent, 6), str(self._results.folder))
        if achieved == len(ended):
            return BatchEnded("achieved", *figures)
        if self._pause:
            return BatchEnded("stopped", *figures)
        return BatchEnded("limit" if self._is_spent else "failed", *figures)

    @property
    def _is_spent(self) -> bool:
        return 0 < self._batch.budget_usd <= sum(self._results.budget_used.values())

    async def _run_entry(self, entry: Entry, room: asyncio.Semaphore) -> GoalEnded:
        if not (ended := self._results.finished(entry)):
            async with room:
                try:
                    outcome = await self._attempt(entry)
                except Exception as error:
                    outcome = failure(entry.name, error, self._config.keys)
                ended = self._stored(entry, outcome)
        self._show(msgspec.to_builtins(ended))
        return ended

    async def _attempt(self, entry: Entry) -> Outcome:
        batch, config, status = self._batch, self._config, self._results.begin(entry)
        if self._pause:
            return Outcome(GoalEnded(entry.name, "paused", self._pause, cause="user_paused"))
        if self._is_spent:
            return Outcome(
                GoalEnded(
                    entry.name, "limit", t("batch.budget_spent", budget=f"{batch.budget_usd:g}"), cause="shared_budget"
                )
            )

        def on_event(event: EventData, worker: str) -> None:
            self._on_event(entry, event, worker)

        here = _LocalConnection(on_event, self._results, lambda: self._pause)
        self._show({"type": "goal_started", "goal": entry.name})
        source = await source_of(entry, batch.folder, config, bool(self._workers), here.tell)
        job = Job(status.job_id, entry, source, batch.budget_usd, dict(config.flags), language())
        if self._workers:
            outcome = await self._workers.run(job, on_event, status.worker)
        else:
            outcome = await run_job(job, config.places.home, here)
        if outcome.charged:
            on_event(msgspec.to_builtins(outcome.charged), status.worker)
        return outcome

    def _stored(self, entry: Entry, outcome: Outcome) -> GoalEnded:
        try:
            ended = self._results.store(entry, outcome)
        except OSError as error:  # the machine that did the work keeps it for the next run
            return failure(entry.name, error, self._config.keys).ended
        if ended.status == "achieved" and not ended.clone:
            job_id = self._results.status(entry).job_id
            discard(work_folder(self._config.places.home, job_id))
        return ended

    def _on_event(self, entry: Entry, event: EventData, worker: str) -> None:
        with contextlib.suppress(OSError):  # it is reported when the result cannot be stored
            if event["type"] == "cost" and self._results.charge(entry, msgspec.convert(event, Charged), worker):
                self._on_event(entry, msgspec.to_builtins(Notice(t("batch.begins_again"), "warning")), worker)
            elif event["type"] == "usage" and event["cost_usd"] is None:
                self._results.status(entry).has_unknown_cost = True
            elif event["type"] == "round":
                self._results.save(entry)
        self._show({**event, "goal": entry.name})


class _LocalConnection:
    """The `BatchConnection` of a job in this process."""

    def __init__(self, on_event: Listener, results: Results, reason_to_pause: Callable[[], str]) -> None:
        self._on_event, self._results, self._reason = on_event, results, reason_to_pause

    def tell(self, event: Event) -> None:
        self._on_event(msgspec.to_builtins(event), "")

    def spent_by_all(self) -> float:
        return sum(self._results.budget_used.values())

    def reason_to_pause(self) -> str:
        return self._reason()
