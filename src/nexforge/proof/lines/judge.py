"""Gives a changed line its verdict, from the trials of its breaks."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nexforge.proof.breaking.breaks import Break, ChangedLine
from nexforge.proof.line_verdicts import LineVerdict, Verdict
from nexforge.proof.lines.trials import Fate, Trial, Trials
from nexforge.proof.test_results.report import ReportedTest

MAX_NAMED_TESTS = 5


@dataclass(frozen=True)
class Noticed:
    """A break, and the tests that it made fail."""

    break_: Break
    failing: Sequence[ReportedTest]


class Judge:
    """The verdicts on the lines of one side of a change. A line is noticed if the tests of any check notice it."""

    def __init__(self, checks: Sequence[Trials], is_removed: bool) -> None:
        self._checks, self._is_removed = checks, is_removed
        self._verdicts: dict[ChangedLine, LineVerdict | None] = {}  # None for one of which nothing can be learned
        self._traps: dict[Break, bool | None] = {}
        self.noticed: list[Noticed] = []

    @property
    def count(self) -> int:
        return len(self._verdicts)

    def has_judged(self, line: ChangedLine) -> bool:
        return line in self._verdicts

    def verdict_on(self, line: ChangedLine) -> LineVerdict | None:
        return self._verdicts.get(line, self._verdict(line, "untried"))

    async def judge_until_noticed(self, lines: Sequence[ChangedLine]) -> None:
        for line in lines:
            await self.judge(line)
            if (verdict := self._verdicts[line]) and verdict.verdict == "noticed":
                return

    async def judge(self, line: ChangedLine) -> None:
        self._verdicts[line] = await self._tried(line)

    async def _tried(self, line: ChangedLine) -> LineVerdict | None:
        is_run = self._is_run_by_map(line)
        if is_run is None and line.trap_of_function and self._traps.get(line.trap_of_function) is False:
            is_run = False
        if all([await check.misses_at_once(line.breaks) for check in self._checks]):
            return self._verdict(line, "unnoticed", line.breaks[0], self._tests_reaching(line), is_run)
        missed: list[Break] = []
        is_unsure = False
        waiting = deque((each, True) for each in line.breaks)
        while waiting and is_run is not False:
            each, is_hasty = waiting.popleft()
            trial = await self._attempt(each, is_hasty)
            if trial.fate is Fate.SLOW:  # to be sure of a hang takes long, and another break may be noticed sooner
                waiting.append((each, False))
            if trial.fate is Fate.NOTICED:
                self.noticed.append(Noticed(each, trial.failing))
                return self._verdict(line, "noticed", each, trial.failing, is_run=True)
            is_unsure |= trial.fate is Fate.UNSURE
            if trial.fate is Fate.MISSED:
                missed.append(each)
                is_run = is_run or await self._is_run_by_traps(line)
        if is_run is None:
            is_run = await self._is_run_by_traps(line)
        if is_run is False:
            return self._verdict(line, "not_run", next(iter(line.breaks), None), is_run=False)
        if is_unsure:
            return self._verdict(line, "untried")
        if missed:
            first = min(missed, key=line.breaks.index)
            return self._verdict(line, "unnoticed", first, self._tests_reaching(line), is_run)
        return self._verdict(line, "only_run", None, self._tests_reaching(line), is_run) if is_run else None

    def _is_run_by_map(self, line: ChangedLine) -> bool | None:
        """Its statement must be reached, and then one of its breaks: the line may be one branch of an expression."""
        statement = self._is_reached([line.trap]) if line.trap else None
        breaks = self._is_reached(line.breaks) if line.breaks else None
        if statement is False or breaks is False:
            return False
        return statement or breaks

    def _is_reached(self, breaks: Sequence[Break]) -> bool | None:
        answers = {check.is_reached(each) for check in self._checks for each in breaks}
        if True in answers:
            return True
        return None if None in answers else False

    async def _is_run_by_traps(self, line: ChangedLine) -> bool | None:
        """The function's own trap comes first, since one run then tells of all its lines."""
        if await self._springs(line.trap_of_function) is False:
            return False
        is_first = line.trap and line.trap_of_function and line.trap.start == line.trap_of_function.start
        return await self._springs(line.trap_of_function if is_first else line.trap)

    async def _springs(self, trap: Break | None) -> bool | None:
        if not trap:
            return None
        if trap not in self._traps:
            trial = await self._attempt(replace(trap, site=None))  # a trap has no switch, only a probe
            self._traps[trap] = {Fate.NOTICED: True, Fate.MISSED: False}.get(trial.fate)
        return self._traps[trap]

    async def _attempt(self, each: Break, is_hasty: bool = False) -> Trial:
        trials = []
        for check in self._checks:
            trials.append(await check.attempt(each, is_hasty))
            if trials[-1].fate is Fate.NOTICED:
                break
        return max(trials, key=lambda trial: trial.fate)

    def _tests_reaching(self, line: ChangedLine) -> list[ReportedTest]:
        breaks = line.breaks or filter(None, [line.trap])
        return [test for each in breaks for check in self._checks for test in check.tests_reaching(each)]

    def _verdict(
        self,
        line: ChangedLine,
        verdict: Verdict,
        each: Break | None = None,
        tests: Sequence[ReportedTest] = (),
        is_run: bool | None = None,
    ) -> LineVerdict:
        names = tuple(dict.fromkeys(test.id for test in tests))
        return LineVerdict(
            file=line.file.name,
            line=line.number,
            verdict=verdict,
            removed=self._is_removed,
            function=line.function,
            break_=each.description if each else "",
            run=is_run,
            tests=names[:MAX_NAMED_TESTS],
            test_count=len(names),
        )
