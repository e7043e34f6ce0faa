"""Keeps a test runner running in a view that has the switches, and asks it for one run after another.

The two ends talk in single words over named pipes. The orders and the report of each run are files, as in a cold run.
The other end is `nexforge_forks.py` or `serving.cjs` in `test_results/reporters/`.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from nexforge.base.storage import remove
from nexforge.proof.lines.runners import BreakRunner, Request
from nexforge.proof.lines.survey import Survey, turn_on
from nexforge.proof.running.check_runner import Run, Seal
from nexforge.proof.test_results.orders import Orders, Task
from nexforge.proof.test_results.report import ReportedTest

CAN_SERVE = sys.platform != "win32"
MAX_RUNS_OF_A_SESSION = 100  # of one that does not fork, and so grows
CONTROLLED = "100"  # the answer of a trial that has made its own control
HASTY_SECONDS, BUSY_SECONDS = 0.05, 0.3  # of a processor, that any test may take beyond some times its usual
SECONDS_TO_END = 10  # in which a runner may tear down its test database
LONGEST_SESSION = 365 * 86_400


class ServedRunner(BreakRunner):
    """Pytest or unittest, which fork for each run, or a runner of JavaScript."""

    leaves_traces = True

    def __init__(self, survey: Survey, task: Task, tests: Sequence[ReportedTest], sessions: int) -> None:
        """`tests` are all that it may be asked for. With `serve_early` each run imports the project anew."""
        super().__init__(survey)
        self._task = task
        self.forks = tests[0].unit.endswith(".py")
        self._sessions = [_Session(survey, task, tests) for _ in range(sessions)]
        self._idle: asyncio.LifoQueue[_Session] = asyncio.LifoQueue()  # so a second starts only when the first is busy
        for session in self._sessions:
            self._idle.put_nowait(session)
        self._can_start = True

    async def run(self, request: Request) -> Run | None:
        session = await self._idle.get()
        try:
            if not session.is_open:
                self._can_start = self._can_start and await session.open()
            return await session.run(request, *self._limits(request)) if session.is_open else None
        finally:
            self._idle.put_nowait(session)

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions))

    def _limits(self, request: Request) -> tuple[float, float]:
        """The seconds on the clock for all the tests, and those of a processor for each."""
        if not (self.forks and self.survey.map):
            return self.seconds_for(request), 0
        seconds = self.survey.map.seconds
        slowest = max((seconds.get(test.id, 0) for test in request.tests), default=0)
        if request.is_hasty:
            return self.seconds_for(request), HASTY_SECONDS + 3 * slowest
        return self.seconds_for(request), request.patience * (BUSY_SECONDS + 6 * slowest)


class _Session:
    """One run of the check, in which the test runner waits for requests."""

    def __init__(self, survey: Survey, task: Task, tests: Sequence[ReportedTest]) -> None:
        self._survey, self._task, self._tests = survey, task, tests
        self._check: asyncio.Task[Run] | None = None
        self._cleaning = contextlib.ExitStack()

    @property
    def is_open(self) -> bool:
        return self._check is not None

    async def open(self) -> bool:
        suite, survey = self._survey.suite, self._survey
        folder = tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True)
        self._folder = Path(self._cleaning.enter_context(folder))
        (self._folder / "trial").mkdir()
        self._answers: asyncio.Queue[str] = asyncio.Queue()
        self._runs, self._is_busy = 0, True
        self._requests = self._open_pipe("requests")
        answers = self._open_pipe("answers")
        loop = asyncio.get_running_loop()
        loop.add_reader(answers, self._read_answers, answers)
        self._cleaning.callback(loop.remove_reader, answers)
        variables = turn_on(self._folder, [])
        if survey.is_cut_off:  # the view is thrown away, with the bytecode that saves each fork from compiling
            variables["PYTHONDONTWRITEBYTECODE"] = ""
        seal = Seal(survey.is_cut_off, task=self._task, folder=self._folder)
        self._check = asyncio.create_task(
            suite.checker.run(
                suite.scope,
                survey.overlay,
                chosen=self._tests,
                only_tests=True,
                variables=variables,
                timeout=LONGEST_SESSION,
                seal=seal,
            )
        )
        self._check.add_done_callback(lambda _: self._answers.put_nowait("gone"))
        if await self._answer(suite.checker.timeout) != "ready":
            await self.close()
        return self.is_open

    async def run(self, request: Request, seconds: float, busy_seconds: float) -> Run | None:
        suite, began = self._survey.suite, time.monotonic()
        orders = Orders(
            self._folder / "trial",
            suite.checker.project.root_for_commands,
            tuple(request.tests),
            only_tests=True,
            stops_at_failure=request.stops_at_failure,
            task="trial",
            is_hasty=request.is_hasty,
            seconds=seconds,
            busy_seconds=busy_seconds,
        )
        for left_over in orders.folder.iterdir():
            remove(left_over)
        orders.write()
        turn_on(self._folder, [self._survey.numbers[each] for each in request.breaks])
        if not self._answers.empty():  # it has spoken unasked, as when a child dies between two runs
            await self.close()
            return None
        self._runs, self._is_busy = self._runs + 1, True
        os.write(self._requests, b"run\n")
        answer = await self._answer(seconds + (SECONDS_TO_END if busy_seconds else 0))  # one that forks keeps time
        run = None
        if answer.isdigit():
            report = suite.checker.report_of(suite.scope, orders, "", [])
            run = Run(int(answer), "", report, time.monotonic() - began, is_controlled=answer == CONTROLLED)
        elif answer in ("hung", ""):
            run = Run(None, "", None, time.monotonic() - began)
        if answer in ("gone", "") or (self._runs >= MAX_RUNS_OF_A_SESSION and not busy_seconds):
            await self.close()
        return run

    async def close(self) -> None:
        check, self._check = self._check, None
        if not check:
            return
        try:
            if not (self._is_busy or check.done()):
                os.write(self._requests, b"end\n")
                await self._answer(SECONDS_TO_END)
        finally:
            check.cancel()
            await asyncio.wait([check])
            self._cleaning.close()
        if not check.cancelled():
            check.result()  # raises what it met

    async def _answer(self, seconds: float) -> str:
        """Empty if none has come in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                answer = await self._answers.get()
                self._is_busy = False
                return answer
        return ""

    def _open_pipe(self, name: str) -> int:
        """For both reading and writing, so that neither end waits for the other to open it."""
        assert sys.platform != "win32"
        os.mkfifo(self._folder / name)
        pipe = os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK)
        self._cleaning.callback(os.close, pipe)
        return pipe

    def _read_answers(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            for word in os.read(pipe, 1024).decode(errors="replace").split():
                self._answers.put_nowait(word)
