"""A verdict belongs to one state of the files, so checks run again if files changed while they ran."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.events import Findings, Notice
from nexforge.proof.change.findings import prove_change
from nexforge.proof.check_result import CheckResult
from nexforge.proof.deciding.runs import decide
from nexforge.proof.judging.check_round import CheckRound, run_checks
from nexforge.proof.protection.conventions import is_code
from nexforge.proof.running.check_runner import CheckRunner

MAX_DECIDING_TRIES = 4


class Reruns:
    """A memory of what the last runs wrote. It tells an edit from a report or a log that changes in every run."""

    def __init__(self) -> None:
        self._runs_in_a_row: Counter[tuple[str, str]] = Counter()

    def unexpected(self, written: Mapping[str, str]) -> list[str]:
        """Call it once for each run, with each file that was added, changed or removed meanwhile."""
        earlier = self._runs_in_a_row

        def is_expected(name: str, change: str) -> bool:
            if earlier["file", name] >= (2 if is_code(name) else 1):
                return True
            return change != "changed" and earlier["any file", change] >= 2  # reports with a new name each time

        now = {("file", name) for name in written} | {("any file", change) for change in written.values()}
        self._runs_in_a_row = Counter({key: earlier[key] + 1 for key in now})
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


async def final_verdict(
    checker: CheckRunner,
    commands: tuple[str, ...],
    snapshot: int,
    trusts_system: bool,
    reruns: Reruns,
    seeks_witnesses: bool = True,
) -> FinalVerdict:
    """The checks, their deciding runs and the witnesses, on files that held still."""
    for tries_left in reversed(range(MAX_DECIDING_TRIES)):
        began = time.monotonic()
        checked = await run_checks(checker, commands, snapshot, trusts_system, is_final=True)
        results, findings = await decide(checker, checked), None
        if seeks_witnesses and all(result.passed for result in results):
            results, findings = await prove_change(checker, checked, results, began)
        snapshot = await checker.take()
        written = await checker.changes_between(checked.snapshot, snapshot) | checked.written
        unexpected = reruns.unexpected(written) if written else []
        if not unexpected:
            return FinalVerdict(checked, results, findings, snapshot)
        checker.memory.clear()
        if tries_left:
            tell_of_rerun(checker, unexpected)
    raise UserError(t("goal.files_keep_changing", names=checker.names(unexpected)))
