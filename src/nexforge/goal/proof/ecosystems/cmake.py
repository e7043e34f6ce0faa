"""C and C++ under CMake: ctest."""

import re
import shlex
from collections.abc import Iterable

from nexforge.goal.proof.ecosystems.installed import is_at_least
from nexforge.goal.proof.ecosystems.interface import Ecosystem, FileRole, Patterns, with_options
from nexforge.goal.proof.results.files import junit_reader, read_files
from nexforge.goal.proof.results.orders import Orders, within_limit
from nexforge.goal.proof.results.report import Outcome, Report, ReportedTest
from nexforge.goal.proof.scope import CheckScope

_BUILD_FILE = re.compile(r"(?:^|/)(?:CMakeLists\.txt|[^/]+\.cmake)$")
_TEST_CALL = re.compile(
    r"""^[ \t]*(add_test|set_tests_properties)\s*\(\s*(?:NAME\s+)?("[^"]*"|[^\s)]+)(?:"(?:\\.|[^"\\])*+"|[^")])*+\)""",
    re.IGNORECASE | re.MULTILINE,
)
_TEST_LINE = re.compile(r"^ *\d+/\d+ Test +#\d+: (.+?) \.*(?:   |\*\*\*)(\S.*?) +[\d.]+ sec$", re.MULTILINE)
_CRASH = re.compile(r"SegFault|Timeout|Numerical|Illegal|Bus error")


class CMake(Ecosystem):
    """CMake. Of its files only the calls that say what an old test runs, and when that passes, are protected."""

    patterns = Patterns(program="cmake|ctest", no_tests="No tests were found")

    def is_build_file(self, name: str) -> bool:
        return bool(_BUILD_FILE.search(name))

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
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
        report.problem = report.problem or junit.problem or ("report_cut" if is_cut else None)
        return has_junit or bool(lines)

    def folders_built_in(self, scope: CheckScope) -> Iterable[str]:
        return re.findall(r"(?:\s-[BC] ?|--build |--test-dir |\bcd )([\w./-]+)", scope.text)


def _outcome(verdict: str) -> Outcome:
    if verdict == "Not Run":  # its program was not built
        return "unloaded"
    return "passed" if verdict == "Passed" else "skipped" if verdict.startswith(("Skipped", "Not Run")) else "failed"
