"""Reads the events of `go test -json`, or the same facts from the verbose text that those are made from."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from nexforge.proof.test_results.report import Outcome, Report, ReportedTest, short_reason

_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_TEST_LINE = re.compile(r"(?:=== (?:RUN|CONT|NAME) +|.*--- (PASS|FAIL|SKIP): )(\S+)")
_PACKAGE_LINE = re.compile(r"(ok|FAIL) *\t(\S+)[\t ]")
_BUILD_ERROR = re.compile(r"^\S+\.go:\d+:.*", re.MULTILINE)


class _Event(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


_DECODER = msgspec.json.Decoder(_Event)


def as_text(output: str) -> str:
    if '"Action":' not in output:
        return output
    lines = []
    for line in output.splitlines(keepends=True):
        event = _event_in(line)
        lines.append(event.output if event else line)
    return "".join(lines)


def read_go(output: str, report: Report) -> bool:
    printed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    ended: defaultdict[str, dict[str, Outcome]] = defaultdict(dict)
    packages = 0
    for event in _events(output):
        if event.action == "output":
            printed[event.package, event.test].append(event.output)
        elif event.action in _OUTCOMES and event.test:
            ended[event.package][event.test] = _OUTCOMES[event.action]
        elif event.action in ("pass", "fail"):
            packages += 1
            tests = [*_tests_of(event.package, ended.pop(event.package, {}), printed)]
            # A panic ends the package's run, and so keeps its later tests from running.
            if event.action == "fail" and (
                any(test.crashed for test in tests) or not any(test.fails for test in tests)
            ):
                error = _BUILD_ERROR.search(as_text(output))
                build_error = error[0] if error else ""
                reason = next((test.reason for test in tests if test.crashed), build_error)
                tests.append(ReportedTest(event.package, "unloaded", event.package, short_reason(reason)))
            for test in tests:
                report.add(test)
    if any(ended.values()):
        report.problem = "report_cut"
    return bool(packages or any(ended.values()))


def _tests_of(
    package: str, outcomes: dict[str, Outcome], printed: defaultdict[tuple[str, str], list[str]]
) -> Iterator[ReportedTest]:
    """A test that fails only because a subtest does is not counted as one more failure."""
    failing = [name for name, outcome in outcomes.items() if outcome == "failed"]
    parents = {name[:at] for name in failing for at, character in enumerate(name) if character == "/"}
    for name, outcome in outcomes.items():
        if outcome != "failed" or name in parents:
            yield ReportedTest(f"{package}.{name}", "passed" if name in parents else outcome, package)
            continue
        lines = [line for line in printed[package, name] if not _TEST_LINE.match(line)]
        # Go prints a log line just as it prints a failed assertion, so a panic outweighs whatever came before it.
        around = (line for key in (name.partition("/")[0], "") for line in printed[package, key])
        panic = next((line for line in lines or around if line.startswith("panic: ")), "")
        yield ReportedTest(
            f"{package}.{name}", "failed", package, short_reason(panic or "".join(lines[:5])), bool(panic)
        )


def _events(output: str) -> Iterator[_Event]:
    """In verbose text, a package's name comes after its tests."""
    waiting: list[_Event] = []
    test = ""
    for line in output.splitlines(keepends=True):
        if event := _event_in(line):
            yield event
        elif found := _TEST_LINE.match(line):
            test = found[2]
            if found[1]:
                waiting.append(_Event(found[1].lower(), test=test))
        elif found := _PACKAGE_LINE.match(line):
            yield from (msgspec.structs.replace(each, package=found[2]) for each in waiting)
            yield _Event("pass" if found[1] == "ok" else "fail", found[2])
            waiting, test = [], ""
        elif line.strip() not in ("FAIL", "PASS"):
            waiting.append(_Event("output", test=test, output=line))
    yield from waiting


def _event_in(line: str) -> _Event | None:
    try:
        return _DECODER.decode(line) if line.startswith('{"') else None
    except ValueError:
        return None
