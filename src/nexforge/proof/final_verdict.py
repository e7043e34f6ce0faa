"""A verdict belongs to one state of the files, so checks run again if files changed while they ran."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.events import Findings, Notice
from nexforge.proof.check_result import CheckResult
from nexforge.proof.deciding.runs import decide
from nexforge.proof.judging.check_round import CheckRound, run_checks
from nexforge.proof.line_verdicts import LineVerdict
from nexforge.proof.protection.conventions import is_code
from nexforge.proof.running.check_runner import CheckRunner
from nexforge.proof.terms import Judged
from nexforge.snapshots.store import is_same

MAX_DECIDING_TRIES = 4


class Reruns:
    """A memory of what the last runs wrote. It tells an edit from a report or a log that changes in every run."""

    def __init__(self) -> None:
        self._runs_in_a_row: Counter[tuple[str, str]] = Counter()

    def unexpected(self, written: Mapping[str, str]) -> list[str]:
        """Call it once for each run, with each file that was added, changed or removed meanwhile."""
        names, earlier = self.would_surprise(written), self._runs_in_a_row
        now = {("file", name) for name in written} | {("any file", change) for change in written.values()}
        self._runs_in_a_row = Counter({key: earlier[key] + 1 for key in now})
        return names

    def would_surprise(self, written: Mapping[str, str]) -> list[str]:
        earlier = self._runs_in_a_row

        def is_expected(name: str, change: str) -> bool:
            if earlier["file", name] >= (2 if is_code(name) else 1):
                return True
            return change != "changed" and earlier["any file", change] >= 2  # reports with a new name each time

        return sorted(name for name, change in written.items() if not is_expected(name, change))


def tell_of_rerun(checker: CheckRunner, names: list[str]) -> None:
    checker.emit(Notice(t("goal.checked_again", names=checker.names(names))))


@dataclass(frozen=True)
class FinalVerdict:
    """All that the checks say after the director's consent."""

    checked: CheckRound
    results: tuple[CheckResult, ...]
    findings: Findings | None  # if they all pass
    snapshot: int  # afterwards
    verdicts: Sequence[LineVerdict] = ()
    requirements: tuple[Judged, ...] = ()


async def final_verdict(
    checker: CheckRunner,
    commands: tuple[str, ...],
    snapshot: int,
    trusts_system: bool,
    reruns: Reruns,
    seeks_witnesses: bool = True,
) -> FinalVerdict:
    """The checks, their deciding runs and the witnesses, on files that held still."""
    # A goal starts without these.
    from nexforge.proof.change.findings import ProvedChange, prove_change
    from nexforge.proof.change.groundwork import Groundwork

    for tries_left in reversed(range(MAX_DECIDING_TRIES)):
        async with contextlib.aclosing(Groundwork(checker, is_wanted=seeks_witnesses)) as groundwork:
            checked = await run_checks(checker, commands, snapshot, trusts_system, True, groundwork.begin)
            written = await _that_count(checker, checked.written, snapshot, checked.snapshot)
            proved = ProvedChange(checked.results)
            if not reruns.would_surprise(written):  # else the checks must run again, and the rest can wait for that
                proved = ProvedChange(await decide(checker, checked))
                if seeks_witnesses and all(result.passed for result in proved.results):
                    proved = await prove_change(groundwork, checked, proved.results)
        snapshot = await checker.take()
        since = await checker.changes_between(checked.snapshot, snapshot)
        written = await _that_count(checker, since, checked.snapshot, snapshot) | written
        unexpected = reruns.unexpected(written) if written else []
        if not unexpected:
            return FinalVerdict(
                checked, proved.results, proved.findings, snapshot, proved.verdicts, proved.requirements
            )
        checker.memory.clear()
        if tries_left:
            tell_of_rerun(checker, unexpected)
    raise UserError(t("goal.files_keep_changing", names=checker.names(unexpected)))


async def _that_count(checker: CheckRunner, written: Mapping[str, str], old: int, new: int) -> dict[str, str]:
    """Tests may rewrite a file that git ignores, or write the same into a file again. Code must meet both."""

    def counts(name: str) -> bool:
        before, after = (checker.snapshots.version(name, snapshot) for snapshot in (old, new))
        is_ignored = any(version and version.ignored for version in (before, after))
        reasons = (is_ignored, is_same(before, after))
        return not (all(reasons) if is_code(name) else any(reasons))

    return await asyncio.to_thread(lambda: {name: change for name, change in written.items() if counts(name)})
