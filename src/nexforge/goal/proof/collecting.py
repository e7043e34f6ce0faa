"""The names of files that pytest or unittest is set up to take for tests."""

import configparser
import re
import tomllib
from collections.abc import Callable, Iterable
from fnmatch import fnmatch

_PYTEST_SETTINGS = "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg"
_OVERRIDE = re.compile(r"""(?:["']python_files=|python_files=["'])([^"'\n]*)|python_files=(\S+)""")
_UNITTEST_PATTERN = re.compile(r"""\bunittest\b.*?\s(?:-p|--pattern)[ =]*["']?([^\s"']+)""")


def collected_globs(commands: str, folders: Iterable[str], read: Callable[[str], str | None]) -> frozenset[str]:
    values = [*map("".join, _OVERRIDE.findall(commands)), *_UNITTEST_PATTERN.findall(commands)]
    for name in (folder + own_name for folder in folders for own_name in _PYTEST_SETTINGS.split()):
        if "python_files" in (text := read(name) or ""):
            values += _python_files(name, text.removeprefix("\ufeff"))
    # A glob that takes any module would protect the source, and leave nothing to work on.
    return frozenset(glob for value in values for glob in value.split() if not fnmatch("__init__.py", glob))


def is_collected(name: str, globs: Iterable[str]) -> bool:
    """As in pytest, a glob with a slash is held against the end of the path, and any other against the name."""
    return name.endswith(".py") and any(
        fnmatch(f"/{name}", f"*/{glob}") if "/" in glob else fnmatch(name.rpartition("/")[2], glob) for glob in globs
    )


def _python_files(name: str, text: str) -> list[str]:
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
