"""The command that runs a Python project's own tests, as its files suggest it."""

import re
from pathlib import Path

from nexforge.proof.scope import Read
from nexforge.system.programs import find_program
from nexforge.system.shells import current_shell

PYTEST_SETTINGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")

_USUAL_TESTS = ("test_*.py", "tests/test_*.py", "test/test_*.py", "tests/*/test_*.py", "*_test.py", "tests/*_test.py")
_LONE_FILES = ("tests.py", "test.py")  # which pytest runs only if they are named
_ENVIRONMENTS = (".venv/bin", "venv/bin", ".venv/Scripts")


def own_test_command(root: Path, read: Read) -> str:
    python, has_pytest = _python_for(root)
    if not python:
        return ""
    if "django" in (read("manage.py") or ""):
        settings = "".join(read(name) or "" for name in PYTEST_SETTINGS)
        is_for_pytest = has_pytest and re.search(r"DJANGO_SETTINGS_MODULE|--ds\b|pytest[-_]django", settings)
        return f"{python} -m pytest -q" if is_for_pytest else f"{python} manage.py test"
    if test := next((path for form in _USUAL_TESTS for path in root.glob(form)), None):
        return f"{python} -m pytest -q" if has_pytest else _unittest_command(python, test.relative_to(root), root, read)
    for name in _LONE_FILES:
        text = read(name) or ""
        if has_pytest and re.search(r"\bdef test", text):
            return f"{python} -m pytest -q {name}"
        if "unittest" in text:
            return f"{python} -m unittest {name.removesuffix('.py')}"
        if re.search(r"^(?:assert\b|if __name__)", text, re.MULTILINE) and "assert" in text:
            return f"{python} {name}"
    return ""


def _python_for(root: Path) -> tuple[str, bool]:
    """The program, and whether it has pytest."""
    for folder in _ENVIRONMENTS:
        has_pytest = any((root / folder / name).is_file() for name in ("pytest", "pytest.exe"))
        has_django = any((root / folder / name).is_file() for name in ("django-admin", "django-admin.exe"))
        if has_pytest or has_django:
            python = Path(folder, "python")
            return python.as_posix() if current_shell().is_posix else str(python), has_pytest
    return next(filter(find_program, ("python", "python3")), ""), bool(find_program("pytest"))


def _unittest_command(python: str, test: Path, root: Path, read: Read) -> str:
    if "unittest" not in (read(test.as_posix()) or "") or not test.name.startswith("test"):
        return ""
    if len(test.parts) == 1 or (root / test.parent / "__init__.py").exists():
        return f"{python} -m unittest"
    return f"{python} -m unittest discover -s {test.parts[0]}"
