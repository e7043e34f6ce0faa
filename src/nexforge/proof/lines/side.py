"""One side of a change, which is its added lines or its removed ones, from reading them to their verdicts."""

import asyncio
import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from nexforge.events import ChangedFunction, ProofStep
from nexforge.proof.breaking.breaks import Break, ChangedLine
from nexforge.proof.breaking.changed_lines import changed_code
from nexforge.proof.breaking.file_kinds import is_rarely_tested
from nexforge.proof.line_verdicts import LineVerdict
from nexforge.proof.lines.code import Code
from nexforge.proof.lines.judge import Judge
from nexforge.proof.lines.runners import BreakRunner
from nexforge.proof.lines.schedule import Job, TimeLimit, in_lanes, lanes_of_this_machine, reporting_progress
from nexforge.proof.lines.suite import Suite
from nexforge.proof.lines.survey import Survey
from nexforge.proof.lines.trials import Trials
from nexforge.proof.test_results.report import ReportedTest

MAX_LINES = 50_000  # the files after that are left out


class Side:
    """Its steps are `read`, `begin_surveys`, `finish_surveys` and `judge_lines`. Time may end in any of them."""

    def __init__(self, code: Code, is_removed: bool) -> None:
        self.code, self._is_removed = code, is_removed
        self.has_code = False
        self.is_read = False
        self.left_out: list[str] = []
        self.all_lines: list[ChangedLine] = []  # with those that get no verdict, whose breaks can still try a witness
        self.put_backs: list[Break] = []
        self.surveys: dict[Suite, Survey] = {}
        self.trials: dict[Suite, Trials] = {}
        self.judge = Judge((), is_removed)
        self._lines: list[ChangedLine] = []
        self._lanes = 1
        self._folders = contextlib.ExitStack()

    @property
    def verdicts(self) -> list[LineVerdict]:
        return list(filter(None, map(self.judge.verdict_on, self._lines)))

    async def read(self) -> None:
        for file in self.code.files:
            if len(self.all_lines) > MAX_LINES:
                self.left_out.append(file.name)
                continue
            found = await asyncio.to_thread(changed_code, file)
            self.has_code |= found.has_code
            self.all_lines += found.lines
            self.put_backs += found.put_backs
            if found.is_left_out:
                self.left_out.append(file.name)
        self._lines = [line for line in self.all_lines if line.is_worth_testing]
        self.is_read = True

    async def begin_surveys(self, suites: Sequence[Suite], may_be_cut_off: bool) -> None:
        for suite in suites:
            folder = self._folders.enter_context(tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True))
            self.surveys[suite] = Survey(suite, self.code, self.all_lines, Path(folder))
            await self.surveys[suite].begin(may_be_cut_off)

    async def finish_surveys(self) -> None:
        for survey in self.surveys.values():
            await survey.finish()

    def prepare(self, likeliest: Mapping[Suite, Sequence[ReportedTest]]) -> None:
        """For the trials on these checks, each with its new and changed tests."""
        surveys = [self.surveys[suite] for suite in likeliest]
        if all(survey.is_cut_off for survey in surveys):
            self._lanes = lanes_of_this_machine()
        for survey in surveys:
            self.trials[survey.suite] = Trials(survey, likeliest[survey.suite], self._lanes, self._make_way_for)
        self.judge = Judge(list(self.trials.values()), self._is_removed)
        self._leave_out_what_no_test_is_meant_to_run()

    async def judge_lines(self, limit: TimeLimit, deciding_job: Job | None = None) -> None:
        """First one noticed break is sought in each function, since that decides the verdict."""
        if not self.trials:
            return
        suite = next(iter(self.trials))
        if self._lines:
            step = ProofStep("removed_lines" if self._is_removed else "breaks", suite.scope.command, len(self._lines))
            suite.checker.emit(step)
        by_function: dict[ChangedFunction, list[ChangedLine]] = {}
        for line in self._lines:
            if line.function:
                by_function.setdefault(line.function, []).append(line)
        async with reporting_progress(lambda: self.judge.count, len(self._lines), limit, suite.checker.emit):
            await in_lanes((partial(self.judge.judge_until_noticed, own) for own in by_function.values()), self._lanes)
            others = [partial(self.judge.judge, line) for line in self._lines if not self.judge.has_judged(line)]
            await in_lanes([*filter(None, [deciding_job]), *others], self._lanes)

    def judge_nothing(self) -> None:
        self._lines = []

    async def close(self) -> None:
        with self._folders:
            for trials in self.trials.values():
                await trials.runners.close()

    async def _make_way_for(self, runner: BreakRunner) -> None:
        """Runs that are not cut off from each other may want the same files, ports or database."""
        if not all(trials.survey.is_cut_off for trials in self.trials.values()):
            for trials in self.trials.values():
                await trials.runners.close(but=runner)

    def _leave_out_what_no_test_is_meant_to_run(self) -> None:
        """Examples, scripts and the like, unless a test does run them."""
        aside = [line for line in self._lines if is_rarely_tested(line.file.name)]
        run_by_tests = {line.file.name for line in aside if self._is_run_by_a_test(line)}
        names = dict.fromkeys(line.file.name for line in aside if line.file.name not in run_by_tests)
        self.left_out += names
        self._lines = [line for line in self._lines if line.file.name not in names]

    def _is_run_by_a_test(self, line: ChangedLine) -> bool:
        breaks = filter(None, [line.trap, *line.breaks])
        return any(trials.tests_reaching(each) for each in breaks for trials in self.trials.values())
