"""Jobs as Dask tasks. Dask places them, and runs a dead worker's again.

Events come back on a topic. The scheduler's metadata holds what every worker must see: the spending, and a heartbeat,
without which a job pauses. Dask cannot stop a running task, and it would spend on after its batch was killed.
"""

import asyncio
import contextlib
import logging
import os
import sys
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import msgspec
from distributed import Client, get_client, get_worker

from nexforge.base.errors import UserError
from nexforge.base.wording import t, use_language
from nexforge.batch.events import Charged, GoalEnded
from nexforge.batch.job import Job, Outcome, run_job
from nexforge.batch.run import Listener
from nexforge.config.places import Places
from nexforge.events import Event

CONNECT_SECONDS = 15
HEARTBEAT_SECONDS = 2
ORPHAN_SECONDS = 20
_LOST = (OSError, RuntimeError, AttributeError)  # a client that has lost its scheduler raises each of these


class Cluster:
    """The `Workers` of a Dask scheduler, for one run of a batch."""

    def __init__(self, client: Any) -> None:
        self._client, self._run = client, f"nexforge-{os.urandom(8).hex()}"
        self._listeners: dict[str, Listener] = {}
        self._without_answered: set[str] = set()
        self._paused, self._reason = asyncio.Event(), ""
        self.threads = 0

    @classmethod
    @contextlib.asynccontextmanager
    async def connected(cls, address: str, spent: dict[str, float]) -> AsyncIterator["Cluster"]:
        for name in ("distributed", "distributed.client"):  # each goal's result says what went wrong
            logging.getLogger(name).setLevel(logging.CRITICAL)
        async with contextlib.AsyncExitStack() as stack:
            try:
                client = Client(address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.push_async_exit(client)
                await client
            except (OSError, ValueError, RuntimeError, TypeError) as error:
                raise UserError(t("batch.no_scheduler", address=address, error=error)) from None
            cluster = cls(client)
            cluster.threads = sum((await client.nthreads()).values())
            await client.set_metadata([cluster._run, "spent"], spent)
            client.subscribe_topic(cluster._run, cluster._on_event)
            heartbeat = asyncio.create_task(cluster._send_heartbeats())
            try:
                yield cluster
            finally:
                heartbeat.cancel()

    def pause(self, reason: str) -> None:
        self._reason = reason
        self._paused.set()

    async def run(self, job: Job, on_event: Listener, last_worker: str) -> Outcome:
        self._listeners[job.id] = on_event
        try:
            place = await self._near(last_worker)
            future = self._client.submit(work, msgspec.msgpack.encode(job), self._run, key=self._key(job), **place)
            result, paused = asyncio.ensure_future(future), asyncio.create_task(self._paused.wait())
            await asyncio.wait([result, paused], return_when=asyncio.FIRST_COMPLETED)
            paused.cancel()
            if not result.done():  # one that has begun pauses by itself, and sends its patch
                await asyncio.wait([result], timeout=ORPHAN_SECONDS if job.id in self._without_answered else 0)
            if not result.done():
                result.cancel()
                return Outcome(GoalEnded(job.entry.name, "paused", self._reason, cause="user_paused"))
            return msgspec.msgpack.decode(result.result(), type=Outcome)
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise UserError(t("batch.cluster_failed", error=f"{type(error).__name__}: {error}"[:400])) from None
        finally:
            del self._listeners[job.id]

    def _key(self, job: Job) -> str:
        return f"{self._run}-{job.id}"

    async def _near(self, worker: str) -> dict[str, Any]:
        """The clone is on that worker's disk. If the worker has gone, another on its machine may have it."""
        if not worker:
            return {}
        is_there = worker in await self._client.nthreads()
        return {"workers": [worker if is_there else urlsplit(worker).hostname], "allow_other_workers": True}

    def _on_event(self, event: tuple[float, list[Any]]) -> None:
        job_id, worker, data = event[1]
        self._without_answered.add(job_id)
        if on_event := self._listeners.get(job_id):
            on_event(msgspec.json.decode(data), worker)

    async def _send_heartbeats(self) -> None:
        while True:
            with contextlib.suppress(*_LOST):
                await self._client.set_metadata([self._run, "pulse"], [time.monotonic(), self._reason])
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await (asyncio.Event() if self._reason else self._paused).wait()


def work(packed: bytes, run: str) -> bytes:
    """The task, in a worker's thread."""
    if sys.version_info < (3, 12):
        _stop_profiler(get_worker())
    job = msgspec.msgpack.decode(packed, type=Job)
    use_language(job.language)
    return msgspec.msgpack.encode(asyncio.run(run_job(job, Places.here().home, _WorkerConnection(job.id, run))))


def _stop_profiler(worker: Any) -> None:
    """Python 3.11 can deadlock when it samples while a thread starts (cpython#106883), as one does for each command."""
    if profiler := worker.periodic_callbacks.get("profile"):
        worker.loop.add_callback(profiler.stop)


class _WorkerConnection:
    """The `BatchConnection` of a job on a Dask worker."""

    def __init__(self, job_id: str, run: str) -> None:
        self._job_id, self._run, self._client, self._worker = job_id, run, get_client(), get_worker()
        self._heartbeat, self._heartbeat_at = None, time.monotonic()

    def tell(self, event: Event) -> None:
        if isinstance(event, Charged):
            with contextlib.suppress(*_LOST):
                self._client.set_metadata([self._run, "spent", event.id], event.budget_used)
        self._worker.log_event(self._run, [self._job_id, self._worker.address, msgspec.json.encode(event)])

    def spent_by_all(self) -> float:
        return float(sum(self._client.get_metadata([self._run, "spent"]).values()))

    def reason_to_pause(self) -> str:
        with contextlib.suppress(*_LOST):
            heartbeat, reason = self._client.get_metadata([self._run, "pulse"], (None, ""))
            if reason:
                return str(reason)
            if heartbeat != self._heartbeat:
                self._heartbeat, self._heartbeat_at = heartbeat, time.monotonic()
        return t("batch.orphaned") if time.monotonic() - self._heartbeat_at > ORPHAN_SECONDS else ""
