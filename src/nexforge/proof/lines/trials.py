"""Tries a break on the tests of one check.

A failure is believed only if the same tests, run in the same way, pass with no break. That run is the *control*. Where
a warm control fails, the break is tried cold, and where a cold control of some tests fails, it is tried with all.
"""

import enum
import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from nexforge.proof.breaking.breaks import Break
from nexforge.proof.lines.choosing import Runners
from nexforge.proof.lines.line_map import Reach
from nexforge.proof.lines.runners import BreakRunner, Request
from nexforge.proof.lines.suite import BUILD_ERROR
from nexforge.proof.lines.survey import Survey
from nexforge.proof.running.check_runner import Run
from nexforge.proof.test_results.report import ReportedTest

# Tests have hung only if their control ends in this share of the same limit. Else the machine is busy.
CONTROLS_SHARE = 1 / 3
MORE_PATIENCE, MOST_WARM_PATIENCE = 4, 4


class Fate(enum.IntEnum):
    """What became of a break. Over several runs the highest stands."""

    MISSED = 0
    UNBUILT = 1
    UNSURE = 2  # the tests give no steady answer
    SLOW = 3  # a hasty trial has given up on it
    NOTICED = 4  # a test failed or hung


@dataclass(frozen=True)
class Trial:
    """One break's fate."""

    fate: Fate
    failing: Sequence[ReportedTest] = ()  # as they failed. It is empty where the run hung or died


class Trials:
    """The trials on one check. `before_run` is awaited with each runner, before that runs."""

    def __init__(
        self,
        survey: Survey,
        likeliest: Sequence[ReportedTest],
        lanes: int,
        before_run: Callable[[BreakRunner], Awaitable[None]],
    ) -> None:
        """`likeliest` are the new and changed tests, which run first."""
        self.survey, self._suite, self._before_run = survey, survey.suite, before_run
        self.runners = Runners(survey, lanes)
        self._likeliest = {test.id: self._suite.passing[test.id] for test in likeliest}
        self._lost: set[str] = set()  # they fail in a sealed view, whatever the code
        self._missed: dict[Break, set[str]] = {}
        self._controlled: set[tuple[BreakRunner, frozenset[str]]] = set()
        if self._suite.pass_when_sealed:
            self._controlled.add((self.runners.cold, self._suite.pass_when_sealed))

    def is_reached(self, each: Break) -> bool | None:
        """None where the map cannot tell."""
        reach = self.survey.reach_of(each)
        if reach and reach.is_reached:
            return True
        return None if not reach or self._usable(self.survey.unmapped) else False

    def tests_reaching(self, each: Break) -> list[ReportedTest]:
        reach = self.survey.reach_of(each)
        return self._usable(reach.tests) if reach else []

    async def attempt(self, each: Break, is_hasty: bool = False) -> Trial:
        """With all the tests that could notice it, up to the first that does."""
        if each in self.survey.unbuilt:
            return Trial(Fate.UNBUILT)
        reach = self.survey.reach_of(each)
        for runner, tests in self._steps(each, reach):
            trial = await self._with_fallbacks(runner, Request([each], tests, stops_at_failure=True, is_hasty=is_hasty))
            if trial.fate is not Fate.MISSED:
                return trial
        is_reached_by_lost = reach and any(test.id in self._lost for test in reach.tests)
        return Trial(Fate.UNSURE if is_reached_by_lost else Fate.MISSED)

    async def misses_at_once(self, breaks: Sequence[Break]) -> bool:
        """Several constants on a line that runs at import would each take a run of all tests. False if it is unsure."""
        sites = sorted((each.site.start, each.site.end) for each in breaks if each.site)
        has_several = len(sites) == len(breaks) > 1
        are_apart = has_several and all(one[1] <= other[0] for one, other in itertools.pairwise(sites))
        reaches = [self.survey.reach_of(each) for each in breaks]
        need_all_tests = all(each and each.is_reached and not (each.is_sure or each.has_strangers) for each in reaches)
        if not (are_apart and need_all_tests) or self.survey.unmapped:
            return False
        trial = await self.attempt_with(breaks, self._usable(list(self.survey.steady.values())), stops_at_failure=True)
        return trial.fate is Fate.MISSED

    async def attempt_with(
        self,
        breaks: Sequence[Break],
        tests: Sequence[ReportedTest],
        is_cold: bool = False,
        stops_at_failure: bool = False,
    ) -> Trial:
        """With these tests, which are known to pass together."""
        if self.survey.unbuilt.intersection(breaks):
            return Trial(Fate.UNBUILT)
        if is_cold:
            request = Request(breaks, tests, stops_at_failure)
            return await self._with_fallbacks(self.runners.cold, request, needs_control=False)
        reaches = [self.survey.reach_of(each) for each in breaks]
        is_sure = all(reach and (reach.is_sure or not reach.is_reached) for reach in reaches)
        if is_sure:
            reaching = {test.id for reach in reaches if reach for test in (*reach.tests, *self.survey.unmapped)}
            tests = [test for test in tests if test.id in reaching]
        trials = [Trial(Fate.MISSED)]
        for runner, own in self.runners.for_tests(breaks, tests, is_sure).items():
            trials.append(await self._with_fallbacks(runner, Request(breaks, own, stops_at_failure)))
        return Trial(max(trial.fate for trial in trials), [test for trial in trials for test in trial.failing])

    def _steps(self, each: Break, reach: Reach | None) -> Iterator[tuple[BreakRunner, list[ReportedTest]]]:
        """Each is a runner with its tests. For the cold one, no tests is all."""
        if not reach:
            if likeliest := self._usable(list(self._likeliest.values())):
                yield self.runners.cold, likeliest
            yield self.runners.cold, []
            return
        reaching, everyone = self._usable(reach.tests), []
        if reach.is_reached and not reach.is_sure:
            reaching = self._usable(list(dict.fromkeys([*reaching, *self._likeliest.values()])))
            everyone = self._usable(list(self.survey.steady.values()))
        if everyone and not (reaching and self._are_a_small_part(reaching, everyone)):  # one run does for both
            reaching, everyone = everyone, []
        if reach.is_sure:  # else the order may matter
            reaching.sort(key=lambda test: test.id not in self._likeliest)
        for runner, tests in self.runners.for_tests([each], reaching, reach.is_sure).items():
            likeliest = [test for test in tests if test.id in self._likeliest]
            if likeliest and not runner.forks and self._are_a_small_part(likeliest, tests):
                yield runner, likeliest
            yield runner, tests
        if reach.has_strangers:
            yield self.runners.cold, []
        else:
            yield from self.runners.for_tests([each], everyone, is_sure=False).items()
        if unmapped := self._usable(self.survey.unmapped):
            yield self.runners.cold, unmapped

    def _are_a_small_part(self, part: Sequence[ReportedTest], tests: Sequence[ReportedTest]) -> bool:
        """Of JavaScript, whole files are run."""
        if tests[0].unit.endswith(("js", "jsx", "ts", "tsx")):
            return 2 * len({test.unit for test in part}) <= len({test.unit for test in tests})
        return 2 * len(part) <= len(tests)

    async def _with_fallbacks(self, runner: BreakRunner, request: Request, needs_control: bool = True) -> Trial:
        wanted = request.tests or self._usable(list(self._suite.passing.values()))
        is_remembered = len(request.breaks) == 1 and not runner.forks  # where runs are dear
        missed = self._missed.setdefault(request.breaks[0], set()) if is_remembered else set()
        if needs_control and all(test.id in missed for test in wanted):
            return Trial(Fate.MISSED)
        cold = self.runners.cold
        trial = await self._controlled_trial(runner, request, needs_control, missed)
        if not trial and runner is not cold:
            trial = await self._controlled_trial(cold, request, needs_control, missed)
        if not trial and request.tests:
            trial = await self._controlled_trial(cold, replace(request, tests=()), needs_control, missed)
        return trial or Trial(Fate.UNSURE)

    async def _controlled_trial(
        self, runner: BreakRunner, request: Request, needs_control: bool, missed: set[str]
    ) -> Trial | None:
        """None if its answer cannot be believed. The tests that pass are added to `missed`."""
        if not request.tests:  # an allowed failure would stop it
            request = replace(request, stops_at_failure=False)
        while run := await self._run(runner, request):
            if run.exit_code is None and request.is_hasty and runner.forks:
                return Trial(Fate.SLOW)
            trial = self._trial_of(run, runner, request)
            if trial and trial.fate is Fate.MISSED:
                missed.update(test.id for test in request.tests)
                missed.update(run.report.tests if run.report else [self._suite.whole.id])
            if not (trial and trial.fate is Fate.NOTICED and needs_control) or run.is_controlled:
                return trial
            control = self._control_for(run, runner, request, trial)
            failing = await self._failing_in_control(runner, control, is_known_enough=run.exit_code is not None)
            if failing is None and self._can_wait_longer(runner, request):
                request = replace(request, patience=request.patience * MORE_PATIENCE)
            elif failing == []:
                return trial
            else:
                return self._despite(failing or control.tests, run, runner, request)
        return None

    def _control_for(self, run: Run, runner: BreakRunner, request: Request, trial: Trial) -> Request:
        """A runner that leaves traces makes one each time, so it runs no more than it must."""
        if run.exit_code is None:
            return replace(request, breaks=(), patience=request.patience * CONTROLS_SHARE, is_hasty=False)
        tests = request.tests
        if runner.forks and run.report and any(test.ran for test in trial.failing):
            tests = [test for test in tests if test.id in run.report.tests] or tests
        elif runner.leaves_traces:
            units = {test.unit for test in trial.failing}
            tests = [test for test in tests if test.unit in units] or tests
        return replace(request, breaks=(), tests=tests, is_hasty=False)

    async def _failing_in_control(
        self, runner: BreakRunner, control: Request, is_known_enough: bool
    ) -> list[ReportedTest] | None:
        """None if it did not end in time."""
        key = (runner, frozenset(test.id for test in control.tests))
        if is_known_enough and key in self._controlled:
            return []
        run = await self._run(runner, control)
        if not run or run.exit_code is None:
            return None
        tests = control.tests or self._usable(list(self._suite.passing.values()))
        failing = self._failing_in(run) or self._suite.not_passing_in(run, tests if run.exit_code else ())
        if not (failing or runner.leaves_traces):
            self._controlled.add(key)
        return failing

    def _despite(
        self, failing: Sequence[ReportedTest], run: Run, runner: BreakRunner, request: Request
    ) -> Trial | None:
        """What is left of a trial whose control has failed."""
        if runner is not self.runners.cold:
            self.runners.run_cold_from_now(failing)
        elif not request.tests and run.exit_code is not None and failing:
            self._lost.update(test.id for test in failing)
            if self._usable(list(self._suite.passing.values())):
                return self._trial_of(run, runner, request)
        return None

    def _can_wait_longer(self, runner: BreakRunner, request: Request) -> bool:
        if runner is self.runners.cold:
            return runner.seconds_for(request) * CONTROLS_SHARE < self._suite.checker.timeout
        return request.patience < MOST_WARM_PATIENCE

    async def _run(self, runner: BreakRunner, request: Request) -> Run | None:
        await self._before_run(runner)
        return await runner.run(request)

    def _trial_of(self, run: Run, runner: BreakRunner, request: Request) -> Trial | None:
        """None if a warm runner has not run them all."""
        if run.exit_code is None:
            return Trial(Fate.NOTICED)
        failing = self._failing_in(run)
        if any(test.ran for test in failing):
            return Trial(Fate.NOTICED, failing)
        tests = request.tests or self._usable(list(self._suite.passing.values()))
        reported = run.report.tests if run.report else {}
        has_run_all = all(test.id in reported for test in tests)
        if not failing and (has_run_all or run.exit_code == 0):
            return Trial(Fate.MISSED) if has_run_all or runner is self.runners.cold else None
        if BUILD_ERROR.search("\n".join([run.output, *(test.reason for test in failing)])):
            return Trial(Fate.UNBUILT)
        if not failing and run.report and run.report.failing and not run.report.problem:
            return Trial(Fate.MISSED)  # its exit code is that of tests which may fail
        return Trial(Fate.NOTICED, failing)

    def _failing_in(self, run: Run) -> list[ReportedTest]:
        """Less those that fail with no break too."""
        suite = self._suite
        if not suite.has_report:
            whole = suite.outcome_in(run, suite.whole)
            return [whole] if whole and whole.fails else []
        failing = run.report.failing if run.report else []
        counted = [test for test in failing if test.id in suite.passing or test.id not in suite.tests]
        return [test for test in counted if test.id not in self._lost]

    def _usable(self, tests: Sequence[ReportedTest]) -> list[ReportedTest]:
        return [test for test in tests if test.id in self._suite.passing and test.id not in self._lost]
