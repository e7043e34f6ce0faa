"""Runs inside pytest or unittest, in a Python of any version: picks the chosen tests, and writes each one's result.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import copy
import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

HASTY_PASSES = 2000  # of one test through a break
CONTROLLED = 100  # the exit code of a trial that has made its own control
_JUNIT_OPTION = re.compile(r"""\s*['"]?--junitxml=[^'"]*nexforge-pytest\.xml['"]?""")
_NOT_THE_PROJECTS_CODE = re.compile(r"(?<![a-z])(?:conf)?test|-packages|^\W|:", re.IGNORECASE)
_open, _dumps = open, json.dumps  # a test may leave these patched
_forks: Any = sys.modules.get("nexforge_forks")  # these two, only where the code has switches
_switches: Any = sys.modules.get("nexforge_switches")


class _Orders:
    """Those of `test_results/orders.py`. A forked child gets its own."""

    def read(self, folder: str) -> None:
        with _open(os.path.join(folder, "orders"), encoding="utf-8") as file:
            self._values = json.load(file)
        self.folder = folder
        self.chosen, self.allowed = set(self["tests"]), set(self["allowed"])
        self.chosen_files = {os.path.normpath(os.path.join(self["root"], name)) for name in self["files"]}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]


_ORDERS = _Orders()
_ORDERS.read(os.environ["NEXFORGE_TESTS"])


class _Report:
    """One run's file. It stays empty until the run ends, so that a run that was cut short shows."""

    def __init__(self) -> None:
        self.tests: list[dict[str, Any]] = []
        self._path = os.path.join(_ORDERS.folder, f"{os.urandom(8).hex()}.lines")
        self._process = os.getpid()
        self._units: dict[str, str] = {}
        self.has_skirted_the_break = False  # a test has not come to the break that is on
        if _ORDERS["task"] != "trial":
            _open(self._path, "w").close()
        _leave_environment()

    def add(self, test_id: str, outcome: str, file: str, reason: str = "", crashed_in: str | None = None) -> None:
        """`crashed_in` is the file that raised an error, if that is known. It is None for a failed assertion."""
        test: dict[str, Any] = {"id": test_id, "outcome": outcome, "unit": self._unit(file), "reason": reason[:1000]}
        if crashed_in is not None:
            test["crashed"] = True
            test["crashed_in_code"] = crashed_in not in ("", file) and self._is_code(crashed_in)
        self.tests.append(test)

    @property
    def failing(self) -> set[str]:
        return {test["id"] for test in self.tests if test["outcome"] in ("failed", "unloaded")}

    def _unit(self, file: str) -> str:
        if file not in self._units:
            self._units[file] = file.replace(os.path.join(_ORDERS["root"], ""), "").replace(os.sep, "/")
        return self._units[file]

    def _is_code(self, file: str) -> bool:
        return not _NOT_THE_PROJECTS_CODE.search(self._unit(file))

    def end(self, is_forgiving: bool) -> None:
        if os.getpid() == self._process:  # and not in a child that a test forked
            with _open(self._path, "w") as file:
                file.writelines(_dumps(line) + "\n" for line in [*self.tests, {"is_forgiving": is_forgiving}])


def _hides_exit_code(failing: set[str]) -> bool:
    """Failures that may be allowed must not keep the rest of the check from running."""
    if not (_ORDERS["goes_on"] and (_ORDERS["allows_all"] or failing <= _ORDERS.allowed)):
        return False
    with _open(os.path.join(_ORDERS.folder, "hidden_exit_code"), "w") as file:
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


# Warm breaks


def _answer_requests(run: Callable[[list[str]], _Report]) -> None:
    """A child that has run tests before is believed only if every test comes to the break and passes.

    Its failures prove nothing: a test may fail only because it runs a second time, as when a clean-up is dropped.
    """
    for is_fresh in _forks.requests():
        _ORDERS.read(_forks.TRIAL)
        if not (is_fresh or _ORDERS["is_hasty"]):
            _forks.leave_it_to_a_fresh_child()
        _forks.limit_time(_ORDERS["seconds"])
        report = run(_ORDERS["tests"])
        if not is_fresh and (report.failing or report.has_skirted_the_break):
            _forks.leave_it_to_a_fresh_child()
        report.end(is_forgiving=False)
        if not report.failing:
            _forks.answer("0")
        elif _ORDERS["is_hasty"] and _fails_by_the_break_alone(run, list(report.failing)):
            _forks.leave(CONTROLLED)
        else:
            _forks.leave(1)


def _fails_by_the_break_alone(run: Callable[[list[str]], _Report], tests: list[str]) -> bool:
    _switches.turn_off()
    return {test["outcome"] for test in run(tests).tests} == {"passed"}


@contextlib.contextmanager
def _tried(report: _Report) -> Iterator[None]:
    """Around one test of a trial."""
    _forks.limit_busy_time(_ORDERS["busy_seconds"])
    times_broken = _switches.times_broken
    _switches.gives_up_at = times_broken + HASTY_PASSES if _ORDERS["is_hasty"] else 0
    yield
    report.has_skirted_the_break |= _switches.times_broken == times_broken


# pytest


def prepare_pytest() -> None:
    """The JUnit file is asked for only in case this module is not loaded."""
    _set("PYTEST_ADDOPTS", _JUNIT_OPTION.sub("", os.environ.get("PYTEST_ADDOPTS", "")))
    if __name__ not in os.environ.get("PYTEST_PLUGINS", ""):
        _set("PYTEST_PLUGINS", ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__])))


def _first(hook: Callable[..., Any]) -> Callable[..., Any]:
    """As `pytest.hookimpl(tryfirst=True)`. This module is loaded before pytest is."""
    vars(hook)["pytest_impl"] = {"tryfirst": True}
    return hook


@_first
def pytest_load_initial_conftests(early_config: Any) -> None:
    if _ORDERS["only_tests"]:
        early_config.known_args_namespace.cov_source = []  # pytest-cov would slow them down, and fail a part of them
    if _ORDERS["task"] == "serve_early":
        if next(_forks.requests(), None) is None:  # the parent, which is done
            raise SystemExit(1)
        _ORDERS.read(_forks.TRIAL)
        _forks.limit_time(_ORDERS["seconds"])


def pytest_configure(config: Any) -> None:
    config.option.continue_on_collection_errors = True  # or one broken file would hide every other test's result
    if not _ORDERS["may_stop_early"]:
        config.option.maxfail = int(_ORDERS["stops_at_failure"] and not _ORDERS["task"])
    if _ORDERS["task"]:
        config.option.tbstyle = "native"  # the others parse each file of a traceback
    if (_ORDERS.chosen or _ORDERS["task"]) and hasattr(config.option, "dist"):  # xdist's workers have no orders
        config.option.dist, config.option.tx = "no", []
    if _ORDERS.chosen and hasattr(sys.modules["pytest"], "version_tuple"):  # since pytest 7, as is that hook's argument
        config.pluginmanager.register(_OtherFiles())
    config.pluginmanager.register(_PytestRun(str(config.rootdir)))


class _OtherFiles:
    """The plugin that saves importing the files in which no test was chosen."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return (is_module and str(collection_path) not in _ORDERS.chosen_files) or None


class _PytestRun:
    """The plugin for one run of pytest."""

    def __init__(self, root: str) -> None:
        self._root = root

    def pytest_sessionstart(self) -> None:
        self._report = _Report()

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if _ORDERS.chosen:
            items[:] = [item for item in items if item.nodeid in _ORDERS.chosen]
        for item in items if _ORDERS["only_tests"] else ():
            if hasattr(item, "originalname"):  # a function. Its traceback would take longer than most tests do
                item.repr_failure = lambda error: error._getreprcrash() or error.exconly(tryshort=True)

    @_first
    def pytest_runtestloop(self, session: Any) -> bool | None:
        """With None, pytest runs the tests in its own way."""
        if _ORDERS["task"] == "map":
            for item, following in zip(session.items, [*session.items[1:], None]):  # noqa: B905
                run = functools.partial(item.ihook.pytest_runtest_protocol, item=item, nextitem=following)
                with _forks.mapped(item.nodeid, repeat=run):
                    run()
        elif _ORDERS["task"] == "serve" and session.items:
            _answer_requests(self._runner_of_trials(session, session if _has_made_database(session) else None))
        elif _ORDERS["task"] == "trial":  # in a child that was forked before the project was imported
            report = self._runner_of_trials(session, None)(_ORDERS["tests"], self._report)
            report.end(is_forgiving=False)
            _forks.leave(int(bool(report.failing)))
        return bool(_ORDERS["task"]) or None

    def _runner_of_trials(self, session: Any, kept: Any) -> Callable[..., _Report]:
        """The fixtures of `kept` are the parent's, and are not torn down."""
        by_id = {item.nodeid: item for item in session.items}
        _silence_terminal(session.config.pluginmanager)

        def run(test_ids: list[str], report: _Report | None = None) -> _Report:
            self._report = report or _Report()
            items = [by_id[each] for each in test_ids if each in by_id]
            failed_before = session.testsfailed
            for item, following in zip(items, [*items[1:], kept]):  # noqa: B905
                with _tried(self._report):
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
                if session.testsfailed > failed_before and _ORDERS["stops_at_failure"]:
                    with contextlib.suppress(Exception):  # the test has failed already
                        session._setupstate.teardown_exact(kept)
                    break
            return self._report

        return run

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report, "unloaded" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self._add(report, report.outcome)

    def pytest_sessionfinish(self, session: Any) -> None:
        failing = self._report.failing
        count = sum(test["outcome"] in ("failed", "unloaded") for test in self._report.tests)
        # A plugin, such as that for coverage, fails a run by counting one more failure.
        if session.exitstatus == 1 and failing and session.testsfailed <= count:
            is_forgiven = failing <= _ORDERS.allowed or _hides_exit_code(failing)
            session.exitstatus = 0 if is_forgiven else 1
        if session.exitstatus != 2 or failing:  # 2 with no failure is an interrupted run
            self._report.end(is_forgiving=True)

    def _add(self, report: Any, outcome: str) -> None:
        reason, raised_in = "", ""
        crash = getattr(report.longrepr, "reprcrash", report.longrepr)
        if report.failed and hasattr(crash, "message"):
            reason, raised_in = re.split(r"\n\s*\n", crash.message)[0], str(crash.path)
        elif report.failed:
            errors = re.findall(r"^E +(\S.*)", report.longreprtext, re.MULTILINE)
            reason = (errors or [report.longreprtext])[-1]
        crashed = bool(reason) and not reason.startswith(("assert", "AssertionError", "Failed", "[XPASS"))
        is_doctest = "[doctest]" in str(getattr(report, "location", "")) and "UNEXPECTED" not in reason
        file = os.path.join(self._root, report.nodeid.partition("::")[0])
        self._report.add(report.nodeid, outcome, file, reason, raised_in if crashed and not is_doctest else None)


def _silence_terminal(plugins: Any) -> None:
    """Its dots take a fifth of a quick test's time. Other plugins still find it, to write with."""
    terminal = plugins.get_plugin("terminalreporter")

    class WithoutHooks:
        def __getattr__(self, name: str) -> Any:
            return getattr(terminal, name)

    if terminal:
        plugins.unregister(terminal)
        plugins.register(WithoutHooks(), "terminalreporter")


def _has_made_database(session: Any) -> bool:
    """Under pytest-django, once and before any fork, since its migrations take seconds."""
    for item in session.items if session.config.pluginmanager.hasplugin("django") else ():
        is_django_case = getattr(getattr(item, "cls", None), "databases", None)
        if is_django_case or item.get_closest_marker("django_db") or "django_db_setup" in item.fixturenames:
            item.ihook.pytest_runtest_setup(item=item)
            item.ihook.pytest_runtest_teardown(item=item, nextitem=session)
            item._request, item.funcargs = False, None  # as after a run, so that it can run again
            return True
    return False


# unittest


def watch_unittest(runner_class: Any) -> None:
    run_suite = runner_class.run

    def run(runner: Any, suite: Any) -> Any:
        if "NEXFORGE_TESTS" not in os.environ:  # a test is running this runner
            return run_suite(runner, suite)
        if _ORDERS["task"] == "serve":
            _serve_cases([case for case in _cases(suite) if case.id() in _ORDERS.chosen])
            return runner._makeResult()
        report = _Report()
        runner.failfast = _ORDERS["stops_at_failure"] or (runner.failfast and _ORDERS["may_stop_early"])
        if _ORDERS.chosen and hasattr(suite, "_tests"):
            suite._tests = [case for case in _cases(suite) if case.id() in _ORDERS.chosen or _is_unloaded(case)]
        if _ORDERS["task"] == "map":
            suite = _suite_with(_mapped, _cases(suite))
        make_result = runner._makeResult
        runner._makeResult = lambda: _watched(make_result(), report)
        result = run_suite(runner, suite)
        report.end(is_forgiving=False)
        if report.failing and _hides_exit_code(report.failing):
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        os.environ["NEXFORGE_TESTS"] = _ORDERS.folder  # for the next suite of this program
        return result

    runner_class.run = run


def _serve_cases(cases: list[Any]) -> None:
    by_id = {case.id(): case for case in cases}

    def run(test_ids: list[str]) -> _Report:
        report, result = _Report(), sys.modules["unittest"].TestResult()
        result.failfast = _ORDERS["stops_at_failure"]
        result._exc_info_to_string = lambda *_: ""  # a traceback would take longer than most tests do
        copies = [copy.copy(by_id[each]) for each in test_ids if each in by_id]
        _suite_with(lambda _: _tried(report), copies).run(_watched(result, report))
        return report

    if cases:
        _answer_requests(run)


def _mapped(case: Any) -> Any:
    return _forks.mapped(case.id(), repeat=functools.partial(copy.copy(case), sys.modules["unittest"].TestResult()))


def _suite_with(around: Callable[[Any], Any], cases: list[Any]) -> Any:
    """Each case runs inside the context that `around` gives for it, and so does the set-up of its class."""
    import unittest

    class Suite(unittest.TestSuite):
        def __iter__(self) -> Iterator[Any]:
            for case in cases:
                with around(case):
                    yield case

    return Suite(cases)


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
        report.add(module, "unloaded" if error else outcome, file, last_line, "")
    else:
        file = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
        crashed = bool(error) and not issubclass(error[0], AssertionError)
        report.add(
            case.id(), outcome, file and os.path.abspath(file), reason, _raised_in(error[2]) if crashed else None
        )


def _raised_in(trace: Any) -> str:
    while trace and trace.tb_next:
        trace = trace.tb_next
    return os.path.abspath(trace.tb_frame.f_code.co_filename) if trace else ""
