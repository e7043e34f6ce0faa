"""Reading the summary line of a test runner, as most of them write it."""

import re
from collections import Counter

from msgspec.structs import replace

from nexforge.proof.check_result import Tally


def counts_in(text: str) -> Counter[str]:
    """`3 passed, 2 errors` gives 3 for `passed` and 2 for `error`."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d{1,9}) (\w+)", text):
        counts[word.removesuffix("s")] += int(number)
    return counts


def tally_from(passed: int, failed: int, skipped: int, errors: int = 0) -> Tally:
    return Tally(ran=passed + failed, surely_ran=passed + failed, failed=failed + errors, skipped=skipped)


def last_of_each(*runners: list[Tally]) -> list[Tally]:
    """A failing test's own output may hold a summary, so of each runner's only the last is sure."""
    tallies = []
    for found in filter(None, runners):
        ran_in_all = sum(each.ran for each in found)
        tallies.append(replace(found[-1], ran=ran_in_all))
    return tallies
