"""Runs inside pytest or unittest, in a Python of any version: picks the chosen tests, and writes each one's result.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any

_FOLDER = os.environ["NEXFORGE_TESTS"]
_JUNIT_OPTION = re.compile(r"""\s*['"]?--junitxml=[^'"]*nexforge-pytest\.xml['"]?""")
with open(os.path.join(_FOLDER, "orders"), encoding="utf-8") as _file:
    _ORDERS = json.load(_file)
_CHOSEN, _ALLOWED = set(_ORDERS["tests"]), set(_ORDERS["allowed"])
_CHOSEN_FILES = {os.path.normpath(os.path.join(_ORDERS["root"], name)) for name in _ORDERS["files"]}
_open, _dumps = open, json.dumps  # a test may leave these patched


class _Report:
    """One run's file. It stays empty until the run ends, so that a run that was cut short shows."""

    def __init__(self) -> None:
        self.tests: list[dict[str, Any]] = []
        self._path = os.path.join(_FOLDER, f"{os.urandom(8).hex()}.lines")
        self._process = os.getpid()
        self._units: dict[str, str] = {}
        _open(self._path, "w").close()
        _leave_environment()

    def add(self, test_id: str, outcome: str, file: str, reason: str = "", crashed: bool = False) -> None:
        if file not in self._units:
            self._units[file] = file.replace(os.path.join(_ORDERS["root"], ""), "").replace(os.sep, "/")
        unit, reason = self._units[file], reason[:1000]
        self.tests.append({"id": test_id, "outcome": outcome, "unit": unit, "reason": reason, "crashed": crashed})

    def end(self, is_forgiving: bool) -> None:
        if os.getpid() == self._process:  # and not in a child that a test forked
            with _open(self._path, "w") as file:
                file.writelines(_dumps(line) + "\n" for line in [*self.tests, {"is_forgiving": is_forgiving}])


def _hides_exit_code(failing: set[str]) -> bool:
    """Failures that may be allowed must not keep the rest of the check from running."""
    if not (_ORDERS["goes_on"] and (_ORDERS["allows_all"] or failing <= _ALLOWED)):
        return False
    with _open(os.path.join(_FOLDER, "hidden_exit_code"), "w") as file:
        file.write("1")
    return True


def _leave_environment() -> None:
    """So that the tests, and any runner that they start, see it as the user has it."""
    os.environ.pop("NEXFORGE_TESTS", None)
    for name, separator, ours in (
        ("PYTHONPATH", os.pathsep, os.path.dirname(__file__)),
        ("PYTEST_PLUGINS", ",", __name__),
    ):
        _set(name, separator.join(part for part in os.environ.get(name, "").split(separator) if part != ours))
    _set("PYTEST_ADDOPTS", _JUNIT_OPTION.sub("", os.environ.get("PYTEST_ADDOPTS", "")))


def _set(name: str, value: str) -> None:
    os.environ[name] = value
    if not value:
        del os.environ[name]


# pytest


def prepare_pytest() -> None:
    """The JUnit file is asked for only in case this module is not loaded."""
    _set("PYTEST_ADDOPTS", _JUNIT_OPTION.sub("", os.environ.get("PYTEST_ADDOPTS", "")))
    if __name__ not in os.environ.get("PYTEST_PLUGINS", ""):
        _set("PYTEST_PLUGINS", ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__])))


def pytest_configure(config: Any) -> None:
    config.option.continue_on_collection_errors = True  # or one broken file would hide every other test's result
    if not _ORDERS["may_stop_early"]:
        config.option.maxfail = 0
    if _CHOSEN and hasattr(config.option, "dist"):  # xdist's workers would not know which were chosen
        config.option.dist, config.option.tx = "no", []
    if _CHOSEN and hasattr(sys.modules["pytest"], "version_tuple"):  # since pytest 7, as is that hook's argument
        config.pluginmanager.register(_OtherFiles())
    config.pluginmanager.register(_PytestRun(str(config.rootdir)))


class _OtherFiles:
    """The plugin that saves importing the files in which no test was chosen."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return (is_module and str(collection_path) not in _CHOSEN_FILES) or None


class _PytestRun:
    """The plugin for one run of pytest."""

    def __init__(self, root: str) -> None:
        self._root = root

    def pytest_sessionstart(self) -> None:
        self._report = _Report()

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if _CHOSEN:
            items[:] = [item for item in items if item.nodeid in _CHOSEN]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report, "unloaded" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self._add(report, report.outcome)

    def pytest_sessionfinish(self, session: Any) -> None:
        failing = {test["id"] for test in self._report.tests if test["outcome"] in ("failed", "unloaded")}
        count = sum(test["outcome"] in ("failed", "unloaded") for test in self._report.tests)
        # A plugin, such as that for coverage, fails a run by counting one more failure.
        if session.exitstatus == 1 and failing and session.testsfailed <= count:
            is_forgiven = failing <= _ALLOWED or _hides_exit_code(failing)
            session.exitstatus = 0 if is_forgiven else 1
        if session.exitstatus != 2 or failing:  # 2 with no failure is an interrupted run
            self._report.end(is_forgiving=True)

    def _add(self, report: Any, outcome: str) -> None:
        reason = ""
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            errors = re.findall(r"^E +(\S.*)", report.longreprtext, re.MULTILINE)
            reason = re.split(r"\n\s*\n", crash.message)[0] if crash else (errors or [report.longreprtext])[-1]
        crashed = bool(reason) and not reason.startswith(("assert", "AssertionError", "Failed", "[XPASS"))
        is_doctest = "[doctest]" in str(getattr(report, "location", "")) and "UNEXPECTED" not in reason
        file = os.path.join(self._root, report.nodeid.partition("::")[0])
        self._report.add(report.nodeid, outcome, file, reason, crashed and not is_doctest)


# unittest


def watch_unittest(runner_class: Any) -> None:
    run_suite = runner_class.run

    def run(runner: Any, suite: Any) -> Any:
        if "NEXFORGE_TESTS" not in os.environ:  # a test is running this runner
            return run_suite(runner, suite)
        report = _Report()
        if _CHOSEN and hasattr(suite, "_tests"):
            suite._tests = [case for case in _cases(suite) if case.id() in _CHOSEN or _is_unloaded(case)]
        runner.failfast = runner.failfast and _ORDERS["may_stop_early"]
        make_result = runner._makeResult
        runner._makeResult = lambda: _watched(make_result(), report)
        result = run_suite(runner, suite)
        report.end(is_forgiving=False)
        failing = {test["id"] for test in report.tests if test["outcome"] in ("failed", "unloaded")}
        if failing and _hides_exit_code(failing):
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        os.environ["NEXFORGE_TESTS"] = _FOLDER  # for the next suite of this program
        return result

    runner_class.run = run


def _cases(suite: Any) -> list[Any]:
    if not hasattr(suite, "_tests"):
        return [suite]
    return [case for inner in suite for case in _cases(inner)]


def _is_unloaded(case: Any) -> bool:
    return bool(type(case).__module__ == "unittest.loader")


def _watched(result: Any, report: _Report) -> Any:
    def watch(method: str, outcome: str) -> None:
        original = getattr(result, method)

        def add(case: Any, *details: Any) -> Any:
            error = details[-1] if outcome == "failed" and details else None
            if error or method != "addSubTest":
                _add_case(report, getattr(case, "test_case", case), outcome, error)
            return original(case, *details)

        setattr(result, method, add)

    for method in ("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
        watch(method, "failed")
    for method in ("addSkip", "addExpectedFailure"):
        watch(method, "skipped")
    watch("addSuccess", "passed")
    return result


def _add_case(report: _Report, case: Any, outcome: str, error: Any) -> None:
    reason = ""
    if error:
        reason = f"{error[0].__name__}: {error[1]}"
    elif outcome == "failed":
        reason = "[XPASS]"
    if _is_unloaded(case):
        module = case._testMethodName
        found = re.findall(r'File "(.*%s\.py)"' % re.escape(module.rpartition(".")[2]), reason)  # noqa: UP031
        last_line = reason.strip().rpartition("\n")[2]
        file = found[0] if found else ""
        report.add(module, "unloaded" if error else outcome, file, last_line, True)
    else:
        file = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
        crashed = bool(error) and not issubclass(error[0], AssertionError)
        report.add(case.id(), outcome, file and os.path.abspath(file), reason, crashed)
