"""Checks as a director or a plan writes them: how many there may be, how lines become one command, and its syntax."""

import os
import re
import subprocess
import textwrap
from collections.abc import Sequence

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.system.shells import current_shell

_GOES_ON = re.compile(r"(?:\\|&&|\|\|?)$")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
# With any of these, `a && b` would not mean what the two lines mean.
_NEEDS_OWN_LINE = re.compile(r"""['"`;(){}#]|<<|\|\||[|&]$|^(?:if|for|while|until|case|function)\b""")
MAX_TERMS = 200  # checks, and globs, given at one time
MAX_CHECK_CHARACTERS = 10_000


def continued_command(first: str, below: str) -> tuple[str, str]:
    """A line that ends in a backslash, `&&` or a pipe goes on in the next. Also returns the lines that are left."""
    parts, lines = [first], below.split("\n")
    for line in lines:
        if not (_GOES_ON.search(parts[-1]) and line.strip()):
            break
        parts[-1] = parts[-1].removesuffix("\\").rstrip()
        parts.append(line.strip())
    return " ".join(parts), "\n".join(lines[len(parts) - 1 :]).strip()


def as_one_command(script: str) -> str:
    """It fails as soon as one of its lines does."""
    lines = [line.strip().removeprefix("$ ") for line in script.replace("\\\n", " ").split("\n")]
    lines = [line for line in lines if line and not line.startswith("#")]
    if (shell := current_shell()).kind in ("pwsh", "powershell") and len(lines) > 1:
        return "\nif (-not $?) { exit 1 }\n".join(lines) if all(map(_stands_alone, lines)) else script.strip()
    if shell.is_posix and len(lines) > 1 and any(_NEEDS_OWN_LINE.search(_QUOTED.sub("", line)) for line in lines):
        return f"set -e\n{textwrap.dedent(script).strip()}"
    return " && ".join(lines)


def _stands_alone(line: str) -> bool:
    """In PowerShell: it is no part of a block, a string or a pipe that spans lines."""
    return not re.search(r"""['"{}@]|[|`,(]$|^\)""", _QUOTED.sub("", line))


def syntax_error_in(command: str) -> str:
    """Empty if there is none. Nothing of the command runs. Blocking."""
    if not (shell := current_shell()).is_posix:  # it cannot be asked
        return ""
    if command.endswith("\\"):
        return "it ends in a backslash"
    bare = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}  # Windows needs that one
    try:
        asked = subprocess.run([shell.path, "-n"], input=command.encode(), capture_output=True, env=bare, timeout=10)
    except subprocess.TimeoutExpired:
        return "the shell took too long to read it"
    # A here-document without its end is only a warning.
    return one_line(asked.stderr.decode(errors="replace").replace(f"{shell.path}: ", ""), 200)


def require_within_limits(checks: Sequence[str], globs: int = 0) -> None:
    if max(len(checks), globs) > MAX_TERMS or any(len(command) > MAX_CHECK_CHARACTERS for command in checks):
        raise UserError(t("terms.too_many", count=MAX_TERMS, limit=f"{MAX_CHECK_CHARACTERS:,}"))
