"""Python: pytest and unittest."""

import ast
import configparser
import functools
import os
import re
import shlex
import sys
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import replace

from nexforge.proof.check_result import Tally
from nexforge.proof.scope import TEST_SCRIPT_NAME, CheckScope, Read, SimpleCommand
from nexforge.proof.test_results.files import junit_reader, read_files
from nexforge.proof.test_results.orders import FOLDER_VARIABLE, REPORTERS, SWITCHES_VARIABLE, Orders
from nexforge.proof.test_results.report import Report
from nexforge.proof.test_runners.installed import file_bytes, files_under
from nexforge.proof.test_runners.interface import CommandFiles, Ecosystem, ExitHook, FileRole, Patterns
from nexforge.proof.test_runners.python_commands import PYTEST_SETTINGS, own_test_command
from nexforge.proof.test_runners.settings_files import Keys, toml_with_approved
from nexforge.proof.test_runners.summaries import counts_in, last_of_each, tally_from

START_UP_HOOKS = "python-start-up-hooks"

_REPORTER = str(REPORTERS / "python")
_JUNIT_FILE = "nexforge-pytest.xml"

_SETTINGS = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc
      | pyproject\.toml | setup\.cfg | [^/]+\.(?:dist|egg)-info/entry_points\.txt
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_PYPROJECT_KEYS: Keys = [
    ("tool", "pytest"),
    ("tool", "coverage"),
    ("tool", "tox"),
    ("project", "entry-points", "pytest11"),
]
_CFG_SECTION = re.compile(
    r"^\[(?:tool:pytest|coverage:\w+|tox:\w+|flake8|mypy[^\]]*)\].*\n(?:(?!\[).*\n)*", re.MULTILINE
)
_PYTHON_FILES_OPTION = re.compile(r"""(?:["']python_files=|python_files=["'])([^"'\n]*)|python_files=(\S+)""")
_UNITTEST_PATTERN_OPTION = re.compile(r"""\bunittest\b.*?\s(?:-p|--pattern)[ =]*["']?([^\s"']+)""")
_UNITTEST_NAME = re.compile(r"(?:^|/)test[^/]*\.py$")
_DOCTEST_NAME = re.compile(r"(?:^|/)test[^/]*\.txt$")

_MODULE = re.compile(r"(?P<folder>.*/)??(?P<name>\w+)(?:/__(?:init|main)__)?(?:\.[\w-]+)?\.(?:py|pyc|so|pyd)")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "unittest", "sitecustomize", "usercustomize"}
_IMPORTED_BY_RUNNERS = {"iniconfig", "packaging", "pygments", "py", "tomli", "exceptiongroup", "colorama", "coverage"}
_RUNNER_PACKAGES = {"pytest": ("pytest", "_pytest", "pluggy"), "unittest": ("../unittest",)}

_PYTEST = re.compile(r"^=* ?(no tests ran|\d+ \w+(?: passed| failed)?(?:, \d+ \w+(?: \w+)?)*) in [\d.]+ ?s", re.M)
_PYTEST_WORDS = {"passed", "failed", "error", "skipped", "xfailed", "deselected", "warning"}
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.M)


class Python(Ecosystem):
    """Python, where a module in the project can take the place of one that the runner imports."""

    linters = frozenset({"ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort"})
    cache_folder = ".pytest_cache"
    exit_hook = ExitHook(source=r".*\.py", hard_exit=r"_exit\b", program="py")
    patterns = Patterns(
        program=r"python[\d.]*|pytest|tox|nox|uv|poetry",
        test_start="(?:async )?def test",
        import_line="import|from",
        skip=r"pytest\W+(?:skip|xfail|exit|importorskip)\b|SkipTest|pytest import .*\b(?:skip|xfail)\b",
        no_tests="Start directory is not importable",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        return own_test_command(root, read)

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        is_runner = command.program in ("pytest", "unittest")
        runs_test_module = "-m" in command.words and TEST_SCRIPT_NAME.search(command.program)
        tests, scripts, modules = [], [], []
        if is_runner and not command.may_name_source:
            tests = list(command.words[1:])
        if runs_test_module:
            scripts = [_path_of(command.program)]
        if command.program == "unittest":
            modules = [_path_of(word) for word in command.words]
        return CommandFiles(tests=tests, scripts=scripts, modules=modules)

    def test_globs(self, text: str, folders: Iterable[str], read: Read) -> Iterable[str]:
        values = [*map("".join, _PYTHON_FILES_OPTION.findall(text)), *_UNITTEST_PATTERN_OPTION.findall(text)]
        for name in (folder + own_name for folder in folders for own_name in PYTEST_SETTINGS):
            if "python_files" in (settings := read(name) or ""):
                values += _python_files_in(name, settings.removeprefix("\ufeff"))
        # A glob that takes any module would protect the source, and leave nothing to work on.
        return [glob for value in values for glob in value.split() if not fnmatch("__init__.py", glob)]

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        if _SETTINGS.search(name):
            return FileRole.RUNNER_SETTINGS
        if scope.may_run_as_test(name) and _is_collected(name, scope):
            return FileRole.TEST
        return FileRole.SHADOW if _may_shadow_runner(name, scope) else None

    def test_marker(self, name: str) -> bytes:
        """Unasked, pytest runs the examples in such a file."""
        return b">>>" if _DOCTEST_NAME.search(name) else b""

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        match name.rpartition("/")[2].lower():
            case "pyproject.toml":
                keys = _PYPROJECT_KEYS + [("tool", linter) for linter in sorted(scope.linters)]
                return toml_with_approved(keys, approved, present)
            case "setup.cfg":
                old, new = ("".join(_CFG_SECTION.findall(f"{text}\n")) for text in (approved or "", present))
                return present if old.split() == new.split() else _CFG_SECTION.sub("", f"{present}\n") + old
            case "entry_points.txt" if "pytest" not in f"{approved}{present}":
                return present
        return None

    def only_adds_fixtures(self, name: str, approved: str | None, present: str) -> bool:
        if not name.endswith("conftest.py"):
            return False
        try:
            old, new = (ast.parse(text).body for text in (approved or "", present))
        except (SyntaxError, ValueError, RecursionError):
            return False
        kept, old_names = [ast.dump(node) for node in old], {getattr(node, "name", "") for node in old}
        added = [node for node in new if ast.dump(node) not in kept]
        return len(new) - len(added) == len(old) and all(_is_harmless(node, old_names) for node in added)

    def runner_files(
        self, root: Path, scope: CheckScope, programs: Mapping[str, list[Path]]
    ) -> Iterator[tuple[str, list[Path]]]:
        pythons = [path for name, paths in programs.items() if re.match("py|uv|poetry", name) for path in paths]
        if not pythons:
            return
        prefixes = {each.parent.parent for path in pythons for each in (path, path.resolve())} | {
            Path.home() / ".local"
        }
        if {"uv", "poetry"} & scope.words:
            prefixes |= {root / folder / ".venv" for folder in scope.folders}
        forms = ("lib/python3*/site-packages", "Lib/site-packages")
        sites: list[Path] = []
        for prefix in prefixes:
            sites += [site for form in forms for site in prefix.glob(form)]
        for runner in _RUNNER_PACKAGES.keys() & scope.words:
            files = files_under(site / name for site in sites for name in _RUNNER_PACKAGES[runner])
            if files:
                yield runner, files
        yield START_UP_HOOKS, [hook for site in sites for hook in _hand_made_hooks(site)]  # a first one is a change too

    def variables(self, scope: CheckScope) -> dict[str, str]:
        # Python trusts cached bytecode by size and whole seconds, so a check that wrote some could hide a quick edit.
        return {"PYTHONDONTWRITEBYTECODE": "1"}

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """A script that sets PYTHONPATH shuts the reporter out, and pytest then writes the JUnit file instead."""
        junit = shlex.quote(f"--junitxml={(orders.folder / _JUNIT_FILE).as_posix()}")
        passed_on = _passed_on_by_tox(scope, orders)
        return {
            "PYTHONPATH": _python_path(_REPORTER, scope.text),
            "PYTEST_ADDOPTS": f"{os.getenv('PYTEST_ADDOPTS', '')} {junit}".strip(),
            "TOX_OVERRIDE": ";".join(filter(None, [os.getenv("TOX_OVERRIDE"), passed_on])),
        }

    def reporting_command(self, command: str, orders: Orders) -> str:
        ours = shlex.quote(_REPORTER + os.pathsep)
        return re.sub(
            r"(?:^|[;&|(]|\bexport|\benv)\s*(?:\w+=\S* +)*?PYTHONPATH=", lambda start: start[0] + ours, command
        )

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        @functools.cache
        def is_module(name: str) -> bool:
            return any(((orders.files or orders.root) / folder / f"{name}.py").is_file() for folder in scope.folders)

        def node_id(class_name: str, name: str) -> tuple[str, str]:
            parts = (class_name or name).split(".")
            length = next((n for n in range(len(parts), 0, -1) if is_module("/".join(parts[:n]))), len(parts))
            file = "/".join(parts[:length]) + ".py"
            if not class_name:
                return file, file
            return "::".join([file, *parts[length:], name]), file

        return read_files([orders.folder / _JUNIT_FILE], junit_reader(node_id), report)

    def readable(self, output: str) -> str:
        return re.sub(rf"^-+ generated xml file: .*{_JUNIT_FILE} -+\n", "", output, flags=re.MULTILINE)

    def exit_hook_variables(self, hooks: Path) -> dict[str, str]:
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(hooks), os.getenv("PYTHONPATH")]))}

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        return last_of_each(_pytest(output), _unittest(output))

    def missing_runner(self, command: SimpleCommand, output: str) -> str:
        is_missing = command.program == "pytest" and re.search(r": No module named pytest$", output, re.MULTILINE)
        return "pytest" if is_missing else ""


def _python_path(ours: str, scripts: str) -> str:
    """With the variable unset, a script's `src:$PYTHONPATH` ends in an empty entry, which is the current folder."""
    if theirs := os.getenv("PYTHONPATH"):
        return ours + os.pathsep + theirs
    leaves_a_gap = re.search(r"(?<!\+):\$[{(]?PYTHONPATH\b(?!:\+)|\$[{(]?PYTHONPATH[})]?:(?![-+=])", scripts)
    return ours + os.pathsep if leaves_a_gap else ours


def _passed_on_by_tox(scope: CheckScope, orders: Orders) -> str:
    """Not one that the user has set, which tox would keep from the tests.

    An older tox drops the project's own list unless the key is spelled as it is there.
    """
    ours = [name for name in ("PYTHONPATH", "PYTEST_ADDOPTS") if not os.getenv(name)]
    ours += [FOLDER_VARIABLE, SWITCHES_VARIABLE, "PYTHONDONTWRITEBYTECODE"]
    project = orders.files or orders.root
    files = (project / folder / name for folder in scope.folders for name in ("tox.ini", "setup.cfg", "pyproject.toml"))
    is_old_spelling = any(re.search(rb"^passenv\b", file_bytes(file), re.MULTILINE) for file in files)
    return f"testenv.{'passenv' if is_old_spelling else 'pass_env'}+={','.join(ours)}"


def _path_of(module: str) -> str:
    return module.replace(".", "/") + ".py"


def _python_files_in(name: str, text: str) -> list[str]:
    try:
        if name.endswith(".toml"):
            document = tomllib.loads(text)
            table = document.get("tool", document).get("pytest", {})
            value = table.get("ini_options", table).get("python_files", [])
            return [value] if isinstance(value, str) else list(map(str, value))
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return [parser.get(section, "python_files", fallback="") for section in ("pytest", "tool:pytest")]
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return []  # pytest refuses the file too, and the baseline shows that


def _is_collected(name: str, scope: CheckScope) -> bool:
    """As in pytest, a glob with a slash is held against the end of the path, and any other against the name."""
    if not scope.words.isdisjoint({"unittest", "manage.py"}) and _UNITTEST_NAME.search(name):
        return True
    return name.endswith(".py") and any(_fits_glob(name, glob) for glob in scope.test_globs)


def _may_shadow_runner(name: str, scope: CheckScope) -> bool:
    if not (module := _MODULE.fullmatch(name)):
        return False
    if module["name"] in _RUNNER_MODULES or module["name"] in scope.linters:
        return True
    # `python -m` looks in the working folder first.
    is_imported = module["name"] in sys.stdlib_module_names or module["name"] in _IMPORTED_BY_RUNNERS
    return is_imported and (module["folder"] or "") in scope.folders and bool({"pytest", "unittest"} & scope.words)


def _is_harmless(node: ast.stmt, old_names: set[str]) -> bool:
    """An import, a docstring, or a new fixture that a test must ask for."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return not any((alias.asname or alias.name).startswith(("pytest_", "collect_", "*")) for alias in node.names)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        decorators = "".join(map(ast.dump, node.decorator_list))
        return "fixture" in decorators and "autouse" not in decorators and node.name not in old_names
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _hand_made_hooks(site: Path) -> list[Path]:
    """Code that Python runs at every start, and that no installed package owns."""
    hooks = [*site.glob("*.pth"), *site.glob("*customize.py"), *site.glob("*customize/__init__.py")]
    hooks = [hook for hook in hooks if hook.suffix == ".py" or re.search(rb"^import\b", file_bytes(hook), re.MULTILINE)]
    if not hooks:
        return []
    records = b"\n".join(file_bytes(record) for record in site.glob("*.dist-info/RECORD"))
    return [hook for hook in hooks if os.fsencode(f"{hook.name},") not in records]


def _pytest(output: str) -> list[Tally]:
    tallies = []
    for counts in map(counts_in, _PYTEST.findall(output)):
        if counts and _PYTEST_WORDS.isdisjoint(counts):
            continue
        passed, skipped = counts["passed"] + counts["xpassed"], counts["skipped"] + counts["xfailed"]
        tally = tally_from(passed, counts["failed"], skipped, counts["error"])
        wanting = min(len(re.findall(r"^E +fixture '.+' not found", output, re.M)), counts["error"])
        # Each failing subtest counts as a test, and a passing one does not.
        surely_ran = counts["passed"] if "SUBFAIL" in output else tally.ran
        tallies.append(replace(tally, wanting=wanting, surely_ran=surely_ran))
    return tallies


def _unittest(output: str) -> list[Tally]:
    tallies = []
    for total, verdict in _UNITTEST.findall(output):
        counts = Counter({name.strip(): int(number) for name, number in re.findall(r"([a-z ]+)=(\d{1,9})", verdict)})
        skipped = counts["skipped"] + counts["expected failures"]
        ran = max(int(total) - skipped, 0)
        tallies.append(Tally(ran, ran, counts["failures"] + counts["errors"], skipped))
    return tallies


def _fits_glob(name: str, glob: str) -> bool:
    """As pytest's `python_files`: a glob with no slash is for the file's own name."""
    if "/" in glob:
        return fnmatch(f"/{name}", f"*/{glob}")
    return fnmatch(name.rpartition("/")[2], glob)
