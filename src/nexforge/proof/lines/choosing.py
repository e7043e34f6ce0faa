"""Chooses the quickest runner for each test of one check."""

import functools
import posixpath
from collections.abc import Iterable, Sequence

from nexforge.base.syntax_trees import language_of
from nexforge.proof.breaking.breaks import Break
from nexforge.proof.breaking.sites import SCRIPT_LANGUAGES
from nexforge.proof.lines.runners import BreakRunner, ColdRunner, built_runners
from nexforge.proof.lines.served_runner import CAN_SERVE, ServedRunner
from nexforge.proof.lines.survey import Survey
from nexforge.proof.test_results.orders import Task
from nexforge.proof.test_results.report import ReportedTest

SITES_FOR_A_SESSION = 20  # fewer are done before one more would have started


class Runners:
    """All the runners of one check."""

    def __init__(self, survey: Survey, lanes: int) -> None:
        self._survey, self._lanes = survey, lanes
        self.cold = ColdRunner(survey)
        self._built = built_runners(survey)
        self._served: dict[tuple[Task, str], ServedRunner] = {}
        self._unfit: set[str] = set()
        self._home_of = functools.cache(self._find_home)

    def for_tests(
        self, breaks: Sequence[Break], tests: Iterable[ReportedTest], is_sure: bool
    ) -> dict[BreakRunner, list[ReportedTest]]:
        """Where the map is not sure, a run must begin before the project is imported."""
        has_switches = self._survey.map and all(each in self._survey.numbers for each in breaks)
        groups: dict[BreakRunner, list[ReportedTest]] = {}
        for test in tests:
            runner = self._warm_runner(test, is_sure) if has_switches else None
            groups.setdefault(runner or self.cold, []).append(test)
        return groups

    def run_cold_from_now(self, tests: Iterable[ReportedTest]) -> None:
        self._unfit.update(test.id for test in tests)

    async def close(self, but: BreakRunner | None = None) -> None:
        for runner in self._served.values():
            if runner is not but:
                await runner.close()

    def _warm_runner(self, test: ReportedTest, is_sure: bool) -> BreakRunner | None:
        if test.id in self._unfit or test.id not in self._survey.steady:
            return None
        if test.unit in self._built:
            return self._built[test.unit]
        home = self._home_of(test.unit)
        is_early = home == "python" and not is_sure
        if not (home and CAN_SERVE) or (is_early and "::" not in test.id):  # unittest itself starts in no time
            return None
        task: Task = "serve_early" if is_early else "serve"
        if (task, home) not in self._served:
            self._served[task, home] = self._new_served(task, home)
        return self._served[task, home]

    def _new_served(self, task: Task, home: str) -> ServedRunner:
        survey = self._survey
        tests = [test for test in survey.steady.values() if self._home_of(test.unit) == home]
        if home == "python" and task == "serve" and survey.map:  # the fewer it has loaded, the quicker it forks
            tests = [test for test in tests if survey.map.reaches_any(test)]
        sessions = min(self._lanes, 1 + len(survey.numbers) // SITES_FOR_A_SESSION)
        return ServedRunner(survey, task, tests, sessions)

    def _find_home(self, unit: str) -> str:
        """The tests of one home are run by one process. Each package of a workspace is a home."""
        language = language_of(unit)
        if language not in SCRIPT_LANGUAGES:
            return "python" if language == "python" else ""
        root, folder = self._survey.suite.checker.project.root, posixpath.dirname(unit)
        while folder.strip("/") and not (root / folder / "package.json").is_file():
            folder = posixpath.dirname(folder)
        return f"{folder}/"
