"""What runs tests on broken code. The cold way works everywhere, and Go's tests can be built once."""

import dataclasses
import re
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nexforge.proof.breaking.breaks import Break
from nexforge.proof.lines.survey import Survey, turn_on
from nexforge.proof.running.check_runner import Run, Seal
from nexforge.proof.test_results.report import ReportedTest
from nexforge.proof.test_runners.go import choice_of

_NAMES_A_FILE = re.compile(r"-test\.(?:\w*profile|gocoverdir|outputdir|testlogfile|trace)=")


@dataclass(frozen=True)
class Request:
    """One run that is asked for."""

    breaks: Sequence[Break]  # with none, it shows whether the tests pass by themselves
    tests: Sequence[ReportedTest]  # none is all, which only the cold runner takes
    stops_at_failure: bool
    patience: float = 1  # by which its usual time limit is multiplied
    is_hasty: bool = False  # where forks are quick, it gives up early on tests that seem to hang


class BreakRunner(ABC):
    """A way to run the tests of one check on broken code."""

    leaves_traces = False  # one run can see what an earlier one wrote
    forks = False  # it runs single tests, can stop at the first failure, and can be hasty

    def __init__(self, survey: Survey) -> None:
        self.survey = survey

    @abstractmethod
    async def run(self, request: Request) -> Run | None:
        """None if it cannot run these."""

    async def close(self) -> None:  # noqa: B027
        """Ends whatever it keeps running. It starts that again when it needs to."""

    def seconds_for(self, request: Request) -> float:
        return request.patience * (4 + 4 * self.survey.seconds)


class ColdRunner(BreakRunner):
    """Writes the breaks into the files, and runs the check."""

    async def run(self, request: Request) -> Run:
        seal = Seal(self.survey.is_cut_off, request.stops_at_failure)
        overlay = self.survey.code.with_breaks(request.breaks)
        run = await self.survey.suite.run(overlay, request.tests, self.seconds_for(request), seal)
        if run.exit_code == 0:  # the plain run may have had nothing to build
            self.survey.seconds = max(self.survey.seconds, run.seconds)
        return run


class BuiltRunner(BreakRunner):
    """Runs the program that `go test` has built of one package's tests, with the switches in it."""

    def __init__(self, survey: Survey, kept: Path) -> None:
        super().__init__(survey)
        self.package, self._folder, _, *arguments = (kept / "start").read_text("utf-8", "replace").splitlines()
        self._words = [str(kept / "program"), *(each for each in arguments if not _NAMES_A_FILE.match(each))]

    async def run(self, request: Request) -> Run:
        suite = self.survey.suite
        words = [*self._words, "-test.v=true", *filter(None, [choice_of(request.tests)])]
        passed, failed = (shlex.quote(f"\n{verdict}\t{self.package}\t") for verdict in ("ok", "FAIL"))  # as go ends
        command = f"cd {shlex.quote(self._folder)} && {shlex.join(words)} && echo {passed} || ! echo {failed}"
        with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as folder:
            return await suite.checker.run(
                dataclasses.replace(suite.scope, command=command),
                self.survey.code.base,
                timeout=self.seconds_for(request),
                seal=Seal(self.survey.is_cut_off, folder=Path(folder)),
                variables=turn_on(Path(folder), [self.survey.numbers[each] for each in request.breaks]),
            )


def built_runners(survey: Survey) -> dict[str, BuiltRunner]:
    """By package. Of two builds of one, the later has the switches that the survey ended with."""
    starts = sorted(survey.folder.glob("program-*/start"), key=lambda path: path.stat().st_mtime_ns)
    runners = (BuiltRunner(survey, start.parent) for start in starts)
    return {runner.package: runner for runner in runners}
