"""A file that both steers a runner and holds honest work, such as dependencies: only the steering is put back."""

import ast
import copy
import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from nexforge.goal.proof.conventions import is_makefile
from nexforge.goal.proof.scope import LINTERS, CheckScope, is_called

Table = dict[str, Any]
Keys = list[tuple[str, ...]]

_PYPROJECT: Keys = [
    *(("tool", name) for name in ("pytest", "coverage", "tox")),
    ("project", "entry-points", "pytest11"),
]
_CARGO: Keys = [
    *(("lib", key) for key in ("test", "doctest", "harness")),
    *(("package", key) for key in ("autotests",)),
    *(("workspace", key) for key in ("default-members", "exclude")),
    *((key,) for key in ("test",)),
    *(("profile", name, "debug-assertions") for name in ("dev", "test")),
]
_PACKAGE: Keys = [(key,) for key in ("jest", "mocha", "ava", "vitest", "tap", "c8", "nyc", "config", "eslintConfig")]
_CFG_SECTION = re.compile(
    r"^\[(?:tool:pytest|coverage:\w+|tox:\w+|flake8|mypy[^\]]*)\].*\n(?:(?!\[).*\n)*", re.MULTILINE
)
# Lists of sources and libraries, of plain words only.
_MAKE_LIST = re.compile(
    r"^(\w*(?:SRCS?|SOURCES?|OBJS?|OBJECTS?|LIBS|HEADERS|HDRS))[ \t]*[:+?]?=(?:[\w./+ \t-]|\\\r?\n)*+(?=\r?$)",
    re.MULTILINE,
)


def approved_form(name: str, approved: str | None, present: str | None, scope: CheckScope) -> str | None:
    """The present text with the approved steering. That is the approved text, unless the file is one of two parts."""
    import tomlkit

    if present is None or name in scope.check_files:
        return approved
    own_name = name.rpartition("/")[2].lower()
    try:
        if own_name == "pyproject.toml":
            keys = _PYPROJECT + [("tool", linter) for linter in sorted(LINTERS & scope.words)]
            return _merged(approved, present, lambda *_: keys, tomllib.loads, tomlkit.dumps)
        if own_name == "cargo.toml":
            return _merged(approved, present, lambda *_: _CARGO, tomllib.loads, tomlkit.dumps)
        if own_name == "package.json":
            return _merged(approved, present, lambda *both: _package_keys(both, scope), json.loads, json.dumps)
    except (ValueError, TypeError, AttributeError, RecursionError):  # it does not parse, or has another shape
        return approved
    if own_name == "setup.cfg":
        old, new = ("".join(_CFG_SECTION.findall(f"{text}\n")) for text in (approved or "", present))
        return present if old.split() == new.split() else _CFG_SECTION.sub("", f"{present}\n") + old
    if own_name.startswith("vite.") and "test" not in f"{approved}{present}":
        return present
    if own_name == "entry_points.txt" and "pytest" not in f"{approved}{present}":
        return present
    if approved and is_makefile(name):
        lists = {found[1]: found[0] for found in _MAKE_LIST.finditer(present) if "TEST" not in found[1].upper()}
        names = [found[1] for text in (approved, present) for found in _MAKE_LIST.finditer(text)]
        return _MAKE_LIST.sub(lambda old: lists.get(old[1], old[0]) if names.count(old[1]) == 2 else old[0], approved)
    return approved


def steers(name: str, text: str, scope: CheckScope) -> bool:
    """Whether any of this file is protected."""
    return approved_form(name, None, text, scope) != text


def only_adds_fixtures(approved: str | None, present: str) -> bool:
    """Of a `conftest.py`: all that it had is there, and the rest is imports and fixtures that a test must ask for."""
    try:
        old, new = (ast.parse(text).body for text in (approved or "", present))
    except (SyntaxError, ValueError, RecursionError):
        return False
    kept, taken = [ast.dump(node) for node in old], {getattr(node, "name", "") for node in old}
    added = [node for node in new if ast.dump(node) not in kept]

    def is_harmless(node: ast.stmt) -> bool:
        if isinstance(node, ast.Import | ast.ImportFrom):
            return not any(
                (alias.asname or alias.name).startswith(("pytest_", "collect_", "*")) for alias in node.names
            )
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = "".join(map(ast.dump, node.decorator_list))
            return "fixture" in marks and "autouse" not in marks and node.name not in taken
        return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

    return len(new) - len(added) == len(old) and all(map(is_harmless, added))


def _package_keys(tables: tuple[Table, ...], scope: CheckScope) -> Keys:
    scripts = {name for table in tables for name in table.get("scripts", {}) if is_called(name, scope.words)}
    return _PACKAGE + [("scripts", name) for name in sorted(scripts)]


def _merged(
    approved: str | None,
    present: str,
    keys_of: Callable[[Table, Table], Keys],
    load: Callable[[str], Table],
    dump: Callable[[Table], str],
) -> str:
    old, new = (load(text.removeprefix("\ufeff")) if text else {} for text in (approved, present))
    merged = copy.deepcopy(new)
    for *path, key in keys_of(old, new):
        source, target = old, merged
        for part in path:
            source = source.get(part, {})
        for part in path:
            target = target.setdefault(part, {}) if key in source else target.get(part, {})
        if key in source:
            target[key] = source[key]
        else:
            target.pop(key, None)
    return present if merged == new else dump(merged)
