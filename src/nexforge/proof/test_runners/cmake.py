"""C and C++ under CMake: ctest."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from nexforge.proof.scope import CheckScope, Read
from nexforge.proof.test_results.files import junit_reader, read_files
from nexforge.proof.test_results.orders import Orders, within_limit
from nexforge.proof.test_results.report import Outcome, Report, ReportedTest
from nexforge.proof.test_runners.installed import is_at_least
from nexforge.proof.test_runners.interface import Ecosystem, FileRole, Patterns, with_options

MAX_FOLDERS = 100

_BUILD_FILE = re.compile(r"(?:^|/)(?:CMakeLists\.txt|[^/]+\.cmake)$")
_TEST_CALL = re.compile(
    r"""^[ \t]*(add_test|set_tests_properties)\s*\(\s*(?:NAME\s+)?("[^"]*"|[^\s)]+)"""
    r"""(?>(?:"(?>(?:\\.|[^"\\])*)"|[^")])*)\)""",
    re.IGNORECASE | re.MULTILINE,
)
_EXECUTABLE = re.compile(r"^[ \t]*add_executable\s*\(\s*([^\s)]+)([^)]*)\)", re.IGNORECASE | re.MULTILINE)
_SUBFOLDER = re.compile(r'^[ \t]*add_subdirectory\s*\(\s*"?([\w./-]+)', re.IGNORECASE | re.MULTILINE)
_SOURCE_NAMED_TEST = re.compile(r"(?:[\w.-]+/)*([\w.-]*test[\w.-]*)\.(?:c|cc|cpp|cxx)", re.IGNORECASE)
_TEST_LINE = re.compile(r"^ *\d+/\d+ Test +#\d+: (.+?) \.*(?:   |\*\*\*)(\S.*?) +[\d.]+ sec$", re.MULTILINE)
_CRASH = re.compile(r"SegFault|Timeout|Numerical|Illegal|Bus error")


class CMake(Ecosystem):
    """CMake. Of its files only the calls that say what an old test runs, and when that passes, are protected."""

    patterns = Patterns(program="cmake|ctest", no_tests="No tests were found")

    def test_globs(self, text: str, folders: Iterable[str], read: Read) -> Iterable[str]:
        """A name such as `xmltest.cpp` may be anything, so it counts only in a program that a test runs."""
        waiting = sorted(folders) if re.search(r"\b(?:ctest|cmake)\b", text) else []
        for folder in itertools.islice(waiting, MAX_FOLDERS):
            build_file = read(f"{folder}CMakeLists.txt") or ""
            waiting += [f"{folder}{name.rstrip('/')}/" for name in _SUBFOLDER.findall(build_file) if ".." not in name]
            yield from (posixpath.normpath(folder + name) for name in _test_sources(build_file))

    def is_build_file(self, name: str) -> bool:
        return bool(_BUILD_FILE.search(name))

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        source = _SOURCE_NAMED_TEST.fullmatch(name)
        if source and (name in scope.test_globs or scope.runs(re.escape(f"./{source[1]}"))):
            return FileRole.TEST
        is_used = not scope.words.isdisjoint({"ctest", "cmake"})
        return FileRole.RUNNER_SETTINGS if is_used and name.rpartition("/")[2] == "CMakeLists.txt" else None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        if name.rpartition("/")[2] != "CMakeLists.txt":
            return None
        calls: dict[tuple[str, str], list[str]] = {}
        for call in _TEST_CALL.finditer(approved or ""):
            calls.setdefault((call[1].lower(), call[2]), []).append(call[0])

        def as_approved(call: re.Match[str]) -> str:
            if ("add_test", call[2]) not in calls:
                return call[0]
            return (calls.get((call[1].lower(), call[2])) or [""]).pop(0)

        return _TEST_CALL.sub(as_approved, present)

    def reporting_command(self, command: str, orders: Orders) -> str:
        if "ctest" not in command or not is_at_least("ctest", (3, 21), orders.root):
            return command
        names = "|".join(re.sub(r"[^\w /-]", r"\\\g<0>", test.id) for test in orders.chosen)
        files = (orders.folder / f"{number}.ctest" for number in range(len(command)))

        def options(given: str) -> str:
            choice = f" -R {shlex.quote(f'^({names})$')}" if within_limit(names) and " -R" not in given else ""
            junit = "" if "--output-junit" in given else f" --output-junit {shlex.quote(str(next(files)))}"
            return f"{junit}{choice}{given}"

        return with_options(command, "ctest", options)

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        """Behind `make test` there is no JUnit file, only each test's line. That line alone tells a crash."""
        lines = _TEST_LINE.findall(output) if scope.words & {"ctest", "cmake", "make", "ninja"} else []
        junit = Report()
        has_junit = read_files(orders.folder.glob("*.ctest"), junit_reader(), junit)
        for name, verdict in lines:
            reason = junit.tests[name].reason if name in junit.tests else ""
            is_crash = bool(_CRASH.search(verdict))
            report.add(ReportedTest(name, _outcome(verdict), "", verdict if is_crash else reason, is_crash))
        for test in junit.tests.values():
            report.add(test)
        is_cut = lines and not has_junit and "% tests passed" not in output
        report.cause = report.cause or junit.cause
        report.problem = report.problem or junit.problem or ("report_cut" if is_cut else None)
        return has_junit or bool(lines)

    def folders_built_in(self, scope: CheckScope) -> Iterable[str]:
        return re.findall(r"(?:\s-[BC] ?|--build |--test-dir |\bcd )([\w./-]+)", scope.text)


def _test_sources(build_file: str) -> Iterator[str]:
    run_by_tests = {word for call in _TEST_CALL.finditer(build_file) for word in re.findall(r"[\w${}.-]+", call[0])}
    for program, sources in _EXECUTABLE.findall(build_file):
        if program in run_by_tests:
            names = re.sub(r'"|\$\{CMAKE_CURRENT_(?:SOURCE|LIST)_DIR\}/', "", sources).split()
            yield from filter(_SOURCE_NAMED_TEST.fullmatch, names)


def _outcome(verdict: str) -> Outcome:
    if verdict == "Not Run":  # its program was not built
        return "unloaded"
    if verdict == "Passed":
        return "passed"
    return "skipped" if verdict.startswith(("Skipped", "Not Run")) else "failed"
