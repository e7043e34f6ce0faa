"""Loaded into each Python of a check, of any version. It has that use the project's own code, and report its tests."""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

_HERE = os.path.dirname(__file__)
_OWN_TOPS = [top for top in os.environ.get("NEXFORGE_OWN_TOPS", "").split(os.pathsep) if top]
_IN_ANY_PROJECT = {"setup.py", "conftest.py", "noxfile.py", "manage.py", "tests", "test", "docs", "scripts", "examples"}


class _RunnerWatcher:
    """A finder that finds nothing itself, and only sees what is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("_pytest", "unittest.runner") or "NEXFORGE_TESTS" not in os.environ:
            return None
        if "NEXFORGE_SWITCHES" in os.environ:
            _load("nexforge_switches", [_HERE])
            _load("nexforge_forks", [_HERE])
        reporter = _load("nexforge_reporter", [_HERE])
        if name == "_pytest":
            reporter.prepare_pytest()
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        run_module = spec.loader.exec_module

        def run_module_and_watch(module: Any) -> None:
            run_module(module)
            reporter.watch_unittest(module.TextTestRunner)

        spec.loader.exec_module = run_module_and_watch
        return spec


def _load(name: str, folders: list[str]) -> Any:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec and spec.loader and getattr(sys.modules.get(name), "__file__", None) != spec.origin:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules.get(name)


def _own_folder_for(folder: str) -> str | None:
    """Where the project keeps the same modules, if this is a folder of another checkout of it."""
    folder = os.path.realpath(folder)
    if _is_installed_or_own(folder) or not os.path.isdir(folder):
        return None
    theirs, parts = _modules_in(folder), folder.split(os.sep)
    is_a_top = any(os.path.exists(os.path.join(folder, mark)) for mark in (".git", "pyproject.toml", "setup.py"))
    for depth in (3, 2, 1, 0) if is_a_top else (3, 2, 1):
        for top in _OWN_TOPS:
            own = os.path.join(top, *parts[len(parts) - depth :])
            if theirs and os.path.isdir(own) and 2 * len(theirs & _modules_in(own)) > len(theirs):
                return own
    return None


def _is_installed_or_own(folder: str) -> bool:
    starts = [os.path.dirname(os.path.realpath(os.__file__)), _HERE, *_OWN_TOPS]
    return "-packages" in folder or any(os.path.join(folder, "").startswith(os.path.join(each, "")) for each in starts)


def _modules_in(folder: str) -> set[str]:
    try:
        names = set(os.listdir(folder)) - _IN_ANY_PROJECT
    except OSError:
        return set()
    return {name for name in names if name.endswith(".py") or os.path.isfile(os.path.join(folder, name, "__init__.py"))}


def _use_own_code() -> None:
    """An editable install leads to the checkout that it was made in. Other Pythons of the check inherit the cure."""
    own_folders = []
    for position, folder in enumerate(sys.path):
        own = folder and _own_folder_for(folder)
        if own:
            sys.path[position] = own
            own_folders.append(own)
    for name, finder in list(sys.modules.items()):
        mapping = getattr(finder, "MAPPING", {}) if name.startswith("__editable__") else {}  # of setuptools
        for package, path in mapping.items():
            own = _own_folder_for(os.path.dirname(path))
            if own:
                mapping[package] = os.path.join(own, os.path.basename(path))
                own_folders.append(own)
    if own_folders:
        others = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each not in own_folders]
        os.environ["PYTHONPATH"] = os.pathsep.join([*others[:1], *own_folders, *others[1:]])


def _note_other_checkouts_code(reports: str) -> None:
    """What has come from there all the same, by some other way."""
    files_by_folder = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is type(sys) and "." not in name else None
        if isinstance(file, str) and name != "__main__":
            place = os.path.dirname(file) if os.path.basename(file) == "__init__.py" else file
            files_by_folder[os.path.dirname(place)] = file
    for folder, file in files_by_folder.items():
        if _own_folder_for(folder):
            with open(os.path.join(reports, "from_checkout"), "ab") as noted:
                noted.write(os.fsencode(file) + b"\n")
            return


if _OWN_TOPS and "NEXFORGE_TESTS" in os.environ:
    _use_own_code()
    atexit.register(_note_other_checkouts_code, os.environ["NEXFORGE_TESTS"])
sys.meta_path.insert(0, _RunnerWatcher())
sys.path[:] = [folder for folder in sys.path if folder != _HERE]
_load("sitecustomize", sys.path)  # the one that this file stands in front of
