"""Reads the JSON report of jest and vitest, the TAP of ava, and the lines written for mocha and `node --test`."""

import re
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from nexforge.proof.test_results.files import Reader, json_in, read_own_lines
from nexforge.proof.test_results.report import Outcome, Report, ReportedTest, short_reason

# vitest 1 gives a message with no type and no stack.
_CRASH = re.compile(
    r"""(?:Type|Range|Reference|Syntax)Error\b
      | Cannot\ (?:read|set|destructure|convert|access)\ | Invalid\ \w+\ length | Maximum\ call\ stack
      | (?!expected\ |\w*Error\b).+\ is\ not\ (?:a\ function|a\ constructor|defined|iterable)""",
    re.VERBOSE,
)
_FRAME = re.compile(r"(?:[^(\n]*\()?(.+):\d+:\d+")  # mocha gives a path from the working folder
_NOT_THE_PROJECTS_CODE = re.compile(r"(?<![a-z])(?:test|specs?\b)|node_modules|^/|:", re.IGNORECASE)
_TAP_TEST = re.compile(r"^(not )?ok \d+ - (.*?)( # (?:SKIP|TODO))?$((?:\n  .*)*)", re.MULTILINE)
_AVA_FILE_FAILURE = re.compile(r"(?:Uncaught exception in|No tests found in) (\S+?),?(?: .*)?|(\S+) exited .*")


class _JestTest(Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str | None] | None = None


class _JestFile(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_JestTest]
    message: str = ""


class _JestReport(Struct, rename="camel"):
    test_results: list[_JestFile]


def jest_reader(root: Path) -> Reader:
    def read(path: Path, report: Report) -> None:
        for file in msgspec.json.decode(json_in(path), type=_JestReport).test_results:
            unit = file.name.replace("\\", "/").removeprefix(f"{root.as_posix()}/")
            tests = [_jest_test(each, unit, root) for each in file.assertion_results]
            if file.status == "failed" and not any(test.fails for test in tests):
                reason = short_reason(file.message.replace("● Test suite failed to run", ""))
                tests.append(ReportedTest(unit, "unloaded", unit, reason))
            for test in tests:
                report.add(test)

    return read


def stack_lines_reader(root: Path) -> Reader:
    return lambda path, report: read_own_lines(path, report, lambda test: _explained(test, root))


def read_ava(path: Path, report: Report) -> None:
    """ava begins a title with its file only while there are several files, so the id is the title alone."""
    text = path.read_text("utf-8", "replace")
    if not re.search(r"^1\.\.\d+$", text, re.MULTILINE):
        raise ValueError("the plan at the end is missing")
    has_exited = " exited with a non-zero exit code" in text
    for denial, title, directive, details in _TAP_TEST.findall(text):
        reason = short_reason(" ".join(re.findall(r"^ +(?:name|assertion|message): (.*)", details, re.MULTILINE)))
        if denial and (failure := _AVA_FILE_FAILURE.fullmatch(title)):
            report.add(ReportedTest(failure[1] or failure[2], "unloaded", "", reason or title))
        elif denial and has_exited and re.match(r"\w*Error\b.*: ", title):
            report.add(ReportedTest("an uncaught error", "unloaded", "", short_reason(title)))
        else:
            outcome: Outcome = "passed"
            if directive:
                outcome = "skipped"
            elif denial:
                outcome = "failed"
            crashed = bool(denial and ("Error thrown in test" in details or "Rejected promise" in details))
            report.add(
                ReportedTest(title.rpartition(" › ")[2], outcome, "", reason, crashed or bool(_CRASH.match(reason)))
            )


def _jest_test(test: _JestTest, unit: str, root: Path) -> ReportedTest:
    test_id = " > ".join(filter(None, [unit, *test.ancestor_titles, test.title]))
    if test.status != "failed":
        return ReportedTest(test_id, "passed" if test.status == "passed" else "skipped", unit)
    message = next(filter(None, test.failure_messages or []), "")
    return _explained(ReportedTest(test_id, "failed", unit, message), root)


def _explained(failure: ReportedTest, root: Path) -> ReportedTest:
    """Takes the stack off its reason. An error that the project's own code throws is no assertion, of whatever type."""
    message, _, stack = failure.reason.partition("\n    at ")
    frame = _FRAME.match(stack)
    thrown_in = unquote(frame[1]).replace("\\", "/").rpartition(f"{root.as_posix()}/")[2] if frame else ""
    is_from_the_code = not (failure.unit.endswith(thrown_in) or _NOT_THE_PROJECTS_CODE.search(thrown_in))
    reason = short_reason(message)
    crashed = is_from_the_code or bool(_CRASH.match(reason))
    return msgspec.structs.replace(failure, reason=reason, crashed=crashed, crashed_in_code=is_from_the_code)
