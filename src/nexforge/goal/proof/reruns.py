"""A verdict belongs to one state of the files, so checks run again if files changed while they ran."""

from collections import Counter
from collections.abc import Mapping

from nexforge.errors import UserError
from nexforge.events import Notice
from nexforge.goal.facts import CheckResult
from nexforge.goal.proof.bench import Bench
from nexforge.goal.proof.conventions import is_code
from nexforge.goal.proof.deciding import decide
from nexforge.goal.proof.judge import Judged, judge
from nexforge.goal.state import result_of
from nexforge.wording import t

MAX_DECIDING_TRIES = 4


class Reruns:
    """Tells an edit from what changes in every run, such as a report or a log, by remembering the last runs."""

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


def tell_of_rerun(bench: Bench, names: list[str]) -> None:
    bench.emit(Notice(t("goal.checked_again", names=bench.names(names))))


async def final_verdict(
    bench: Bench,
    commands: tuple[str, ...],
    snapshot: int,
    trusts_system: bool,
    reruns: Reruns,
    known: tuple[CheckResult, ...] = (),
) -> tuple[Judged, tuple[CheckResult, ...]]:
    """The checks and their deciding runs, on files that held still. `known` results are for `snapshot`."""
    for tries_left in reversed(range(MAX_DECIDING_TRIES)):
        judged = await judge(bench, [each for each in commands if not result_of(each, known)], snapshot, trusts_system)
        results = await decide(bench, known + judged.results, judged.snapshot)
        snapshot, known = await bench.take(), ()
        written = await bench.changes_between(judged.snapshot, snapshot) | judged.written
        if not (unexpected := reruns.unexpected(written) if written else []):
            return judged, results
        if tries_left:
            tell_of_rerun(bench, unexpected)
    raise UserError(t("goal.files_keep_changing", names=bench.names(unexpected)))
