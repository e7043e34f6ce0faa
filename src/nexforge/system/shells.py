"""Which shell runs a command, and how the command reaches it whole."""

import contextlib
import errno
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Literal

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.system.programs import find_program

SHELL_VARIABLE = "NEXFORGE_SHELL"
# On Windows a command travels in a variable. On a command line each shell would undo the quoting in a way of its own.
SCRIPT_VARIABLE = "NEXFORGE_SCRIPT"
MAX_WINDOWS_COMMAND = 30_000  # characters

# `powershell` is 5.1, which comes with Windows, and `pwsh` is 7 or later.
Kind = Literal["bash", "sh", "pwsh", "powershell", "cmd"]
_KINDS: dict[str, Kind] = {"bash": "bash", "pwsh": "pwsh", "powershell": "powershell", "cmd": "cmd"}
_WINDOWS_TITLES = {"bash": "Git Bash", "pwsh": "PowerShell 7", "powershell": "Windows PowerShell 5.1", "cmd": "cmd.exe"}


class Shell(Struct, frozen=True):
    """A shell program."""

    path: str

    @property
    def kind(self) -> Kind:
        return _KINDS.get(PureWindowsPath(self.path).stem.lower(), "sh")

    @property
    def is_posix(self) -> bool:
        return self.kind in ("bash", "sh")

    @property
    def title(self) -> str:
        return _WINDOWS_TITLES.get(self.kind, "sh") if sys.platform == "win32" else Path(self.path).name


class Launch(Struct, frozen=True):
    """How a shell is started for one command."""

    words: list[str] | str  # a string is for cmd.exe, which reads its command line itself
    variables: dict[str, str] = {}


def current_shell() -> Shell:
    if sys.platform != "win32":
        return Shell(find_program("bash") or "/bin/sh")
    if chosen := os.environ.get(SHELL_VARIABLE, "").strip().strip('"'):
        path = _git_bash() if chosen.lower() == "bash" else find_program(chosen)
        if not path:
            raise UserError(t("shell.not_found", name=chosen, variable=SHELL_VARIABLE))
        return Shell(path)
    return Shell(
        _git_bash() or find_program("pwsh") or find_program("powershell") or os.environ.get("COMSPEC", "cmd.exe")
    )


@contextlib.contextmanager
def launch_for(command: str) -> Iterator[Launch]:
    """It holds until the command has ended."""
    shell = current_shell()
    if sys.platform != "win32":
        yield Launch([shell.path, "-c", command])
    elif len(command) > MAX_WINDOWS_COMMAND:
        raise OSError(errno.E2BIG, t("shell.too_long", limit=f"{MAX_WINDOWS_COMMAND:,}"))
    elif shell.is_posix:
        words = [shell.path, "-c", f'eval "unset {SCRIPT_VARIABLE}; ${SCRIPT_VARIABLE}"']
        yield Launch(words, {SCRIPT_VARIABLE: command, "LANG": os.environ.get("LANG") or "C.UTF-8"})
    elif shell.kind == "pwsh" or (shell.kind == "powershell" and not _is_chained(command)):
        runner = Path(__file__).with_name("run_command.ps1").read_text(encoding="utf-8")
        yield Launch([shell.path, "-NoProfile", "-NonInteractive", "-Command", runner], {SCRIPT_VARIABLE: command})
    elif "\n" not in command.strip():
        yield Launch(command.strip())
    else:  # cmd.exe takes more than one line only from a file
        with tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as folder:
            script = Path(folder, "command.cmd")
            script.write_text(f"@echo off\nchcp 65001 >nul\n{command}\n", encoding="utf-8")
            yield Launch(f'"{script}"')


def _is_chained(command: str) -> bool:
    """With `&&` or `||`, which Windows PowerShell lacks and cmd.exe has."""
    return bool(re.search(r"&&|\|\|", re.sub(r"""'[^']*'|"[^"]*\"""", "", command)))


def _git_bash() -> str | None:
    """The `bash` on PATH is usually that of WSL, which is another machine."""
    git = find_program("git")
    roots = [*(Path(git).parents[1:3] if git else ()), Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "Git")]
    candidates = (root / "bin/bash.exe" for root in roots)
    return next((str(bash) for bash in candidates if bash.is_file()), None)
