"""The commands that run a project's own tests, as its files suggest them."""

import os
import re
import shutil
from pathlib import Path

from nexforge.goal.proof.scope import MAKEFILES, Read

_PYTHON_TESTS = ("test_*.py", "tests/test_*.py", "test/test_*.py", "tests/*/test_*.py")
_PYTEST_PLACES = (".venv/bin/pytest", "venv/bin/pytest", ".venv/Scripts/pytest.exe")


def own_test_commands(root: Path, read: Read) -> tuple[str, ...]:
    """Only those whose program is installed."""
    if any(re.search(r"^test\s*:(?!=)", read(name) or "", re.MULTILINE) for name in MAKEFILES) and shutil.which("make"):
        return ("make test",)
    package = read("package.json") or ""
    has_script = re.search(r'"test"\s*:', package) and "no test specified" not in package
    applies = {"npm test": has_script, "cargo test": read("Cargo.toml"), "go test ./...": read("go.mod")}
    commands = [command for command, found in applies.items() if found and shutil.which(command.split()[0])]
    if test := next((path for form in _PYTHON_TESTS for path in root.glob(form)), None):
        own = next((name for name in _PYTEST_PLACES if (root / name).is_file()), None)
        python = next(filter(shutil.which, ("python", "python3")), None)
        if own:
            commands.append(f"{Path(own).with_name('python')} -m pytest -q".replace("/", os.sep))
        elif python and shutil.which("pytest"):
            commands.append(f"{python} -m pytest -q")
        elif python and "unittest" in (read(test.relative_to(root).as_posix()) or ""):
            start = (
                "" if test.parent == root or (test.parent / "__init__.py").exists() else test.relative_to(root).parts[0]
            )
            commands.append(f"{python} -m unittest" + f" discover -s {start}" * bool(start))
    return tuple(commands)
