"""Reads each test's result from what `cargo test` and `cargo nextest` print. Stable Rust has no report for programs."""

import re
from collections import Counter
from collections.abc import Iterator

from nexforge.proof.check_result import Tally
from nexforge.proof.test_results.report import Outcome, Report, ReportedTest, short_reason
from nexforge.proof.test_runners.summaries import counts_in, tally_from

_TARGET = re.compile(r"^ +(?:Running (?:unittests )?|Doc-tests )(\S+)", re.MULTILINE)
_BEGINNING = re.compile(r"^running (\d{1,9}) tests?$", re.MULTILINE)
_TEST = r"test (.{1,1000}?)(?: - (?:should panic|compile fail|compile))? \.\.\. (ok|FAILED|ignored)?"
_TEST_LINE, _TEST_ANYWHERE = re.compile(f"^{_TEST}", re.MULTILINE), re.compile(_TEST)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result: ", re.MULTILINE)
_CAPTURED = re.compile(
    r"^---- (.+) stdout ----\n(?s:.*?)(?:panicked at .*\n((?:.+\n){1,3})|(?=^---- |^failures:))", re.M
)
_PANIC = re.compile(r"thread '(.+?)' (?:\(\d+\) )?panicked at .*\n((?:.+\n){1,3})")
_CRASH = re.compile(
    r"unwrap\(\)|overflow|out of (?:bounds|range)|unreachable|by zero|char boundary|not (?:yet )?implemented"
)
_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}

_NEXTEST_RUN = re.compile(
    r"^ +Starting \d+ tests? across (?s:.*?)(?:^ +Summary \[.*(?s:.*?)(?=^ +(?:Starting|Running|Doc-tests) |\Z)|\Z)",
    re.M,
)
_NEXTEST_LINE = re.compile(
    r"^ *(?:TRY \d+ )?(?P<status>[A-Z][A-Z +-]*?)(?: \d+/\d+)? \[ *[\d.]+s\] "
    r"(?:\([^()]*\) )?(?P<binary>\S+) +(?P<name>.+)",
    re.MULTILINE,
)
_NEXTEST_PASSES = ("PASS", "LEAK", "FLAKY", "TIMEOUT-PASS", "TMPASS")


def read_rust(output: str, report: Report) -> bool:
    nextest_runs, output = split_nextest_runs(output)
    tests = [*_tests_of_cargo(output), *(test for run in nextest_runs for test in _tests_of_nextest(run))]
    for test in tests:
        report.add(test)
    is_cut = len(_BEGINNING.findall(output)) > output.count("test result: ")
    if tests and (is_cut or not all(" Summary [" in run for run in nextest_runs)):
        report.problem = "report_cut"
    return bool(tests)


def split_nextest_runs(output: str) -> tuple[list[str], str]:
    """And the rest. For each test that fails, nextest shows a whole run of Rust's own harness."""
    return _NEXTEST_RUN.findall(output), _NEXTEST_RUN.sub("", output)


def tally_of_nextest(run: str) -> Tally:
    summary = re.search(r"Summary \[.*? run: (.*)", run)
    if not summary:
        return Tally(failed=1)
    counts = counts_in(summary[1])
    return tally_from(counts["passed"], counts["failed"] + counts["timed"] + counts["exec"], counts["skipped"])


def _tests_of_nextest(run: str) -> Iterator[ReportedTest]:
    """Of a test that was tried again, the last line stands."""
    reasons = _reasons_in(run)
    statuses = {(line["binary"], line["name"]): line["status"] for line in _NEXTEST_LINE.finditer(run)}
    for (binary, name), status in statuses.items():
        if binary.endswith(":"):  # a set-up script
            continue
        if status in _NEXTEST_PASSES:
            yield ReportedTest(f"{binary}::{name}", "passed", binary)
            continue
        reason = reasons.get(name, "") if "FAIL" in status else status
        yield ReportedTest(f"{binary}::{name}", "failed", binary, reason, reason == status or _is_crash(reason))


def _tests_of_cargo(output: str) -> Iterator[ReportedTest]:
    _, *parts = _TARGET.split(f" Running src/\n{output}")
    examples: Counter[str] = Counter()
    for header, printed in zip(parts[::2], parts[1::2], strict=True):
        target, reasons = header.replace("\\", "/"), _reasons_in(printed)
        _, *runs = _BEGINNING.split(printed)
        outcomes = [
            each for count, run in zip(runs[::2], runs[1::2], strict=True) for each in _outcomes(run, int(count))
        ]
        # An example's line number changes with any edit above it, so the examples of one item are counted instead.
        for name, outcome in sorted(outcomes, key=lambda each: (len(each[0]), each[0])):
            reason = reasons.get(name, "") if outcome == "failed" else ""
            item = re.sub(r" ?\(line \d+\)$", "", name)
            if item != name:
                examples[item] += 1
                test_id, unit = f"{item} (example {examples[item]})", name.partition(" - ")[0]
            elif target.startswith("src/"):
                test_id, unit = name, ""
            else:
                test_id, unit = f"{target}::{name}", target
            yield ReportedTest(test_id, outcome, unit, reason, _is_crash(reason))


def _outcomes(run: str, count: int) -> Iterator[tuple[str, Outcome]]:
    """With `--nocapture` a test's own output lies inside its line, so the list of failures at the end decides."""
    lines = _TEST_LINE.findall(run)
    if len(lines) < count:
        lines = [(name.rpartition("test ")[2], word) for name, word in _TEST_ANYWHERE.findall(run)]
    has_ended = "test result: " in run
    failures = {line.strip() for listing in _FAILURES.findall(run)[-1:] for line in listing.splitlines()}
    for name, word in lines:
        if name in failures:
            yield name, "failed"
        elif has_ended and word != "ignored" and (failures or "test result: ok" in run):
            yield name, "passed"
        elif word:
            yield name, _OUTCOMES[word]


def _reasons_in(output: str) -> dict[str, str]:
    found = [*_PANIC.findall(output), *_CAPTURED.findall(output)]
    return {name: short_reason(reason.partition("note: ")[0]) for name, reason in found}


def _is_crash(reason: str) -> bool:
    return bool(_CRASH.search(reason))
