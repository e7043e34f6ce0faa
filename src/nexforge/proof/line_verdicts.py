"""Each changed line's verdict, and what those of a change add up to. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, field

from nexforge.events import ChangedFunction, LineCounts, UnnoticedLine

VERDICTS_VERSION = 1

Verdict = Literal["noticed", "unnoticed", "not_run", "only_run", "untried"]  # `LineCounts` explains them


class LineVerdict(Struct, frozen=True, omit_defaults=True):
    """What the tests made of one changed line."""

    file: str
    line: int
    verdict: Verdict
    removed: bool = False  # `line` is then that of the starting code
    function: ChangedFunction | None = None
    break_: str = field(default="", name="break")  # the one that was noticed, or else the first that was not
    run: bool | None = None
    tests: tuple[str, ...] = ()  # some of those that noticed it, or else of those that run it
    test_count: int = 0


class StoredVerdicts(Struct, frozen=True):
    """As a goal keeps them, in the snapshots' store."""

    version: int
    lines: Sequence[LineVerdict]


def counts_of(verdicts: Iterable[LineVerdict]) -> LineCounts:
    counts: Counter[str] = Counter(each.verdict for each in verdicts)
    return LineCounts(**counts)


def gaps_in(verdicts: Iterable[LineVerdict]) -> list[UnnoticedLine]:
    return [
        UnnoticedLine(
            each.file, each.line, each.break_, each.run, each.removed, each.function.name if each.function else ""
        )
        for each in verdicts
        if each.verdict in ("unnoticed", "not_run")
    ]


def untested_and_undecided(verdicts: Iterable[LineVerdict]) -> tuple[list[ChangedFunction], list[ChangedFunction]]:
    """A function that runs and has nothing to break is neither."""
    by_function: dict[ChangedFunction, set[Verdict]] = {}
    for each in verdicts:
        if each.function:
            by_function.setdefault(each.function, set()).add(each.verdict)
    unnoticed = {function: own for function, own in by_function.items() if "noticed" not in own and own != {"only_run"}}
    untested = [function for function, own in unnoticed.items() if "untried" not in own]
    undecided = [function for function, own in unnoticed.items() if "untried" in own]
    return untested, undecided


def holds(verdicts: Sequence[LineVerdict]) -> bool:
    """Whether the tests run every line, and notice a break in every function and in each line outside one."""
    untested, _ = untested_and_undecided(verdicts)
    return (
        not untested
        and all(each.run for each in verdicts)
        and not any(each.verdict == "unnoticed" and not each.function for each in verdicts)
        and any(each.verdict == "noticed" for each in verdicts)
    )
