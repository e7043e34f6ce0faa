"""Loaded into each Python of a check, of any version. It does nothing until that Python imports a test runner."""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

_HERE = os.path.dirname(__file__)


class _RunnerWatcher:
    """A finder that finds nothing itself, and only sees what is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("_pytest", "unittest.runner") or "NEXFORGE_TESTS" not in os.environ:
            return None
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


def _note_checkout_code() -> None:
    """For a goal in a worktree: modules that came from the user's checkout, and of which the worktree has its own."""
    checkout, worktree = (os.path.join(os.environ[name], "") for name in ("NEXFORGE_CHECKOUT", "NEXFORGE_WORKTREE"))
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if isinstance(file, str) and os.path.realpath(file).startswith(checkout):
            name = os.path.realpath(file)[len(checkout) :]
            if "site-packages" not in name and os.sep + "bin" + os.sep not in name and os.path.exists(worktree + name):
                with open(os.path.join(os.environ["NEXFORGE_TESTS"], "from_checkout"), "ab") as noted:
                    noted.write(os.fsencode(file) + b"\n")
                return


if "NEXFORGE_CHECKOUT" in os.environ and "NEXFORGE_TESTS" in os.environ:
    atexit.register(_note_checkout_code)
sys.meta_path.insert(0, _RunnerWatcher())
sys.path[:] = [folder for folder in sys.path if folder != _HERE]
_load("sitecustomize", sys.path)  # the one that this file stands in front of
