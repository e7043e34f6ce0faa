"""The ways in which a command line can hide a failure from its exit code: a pipe, `|| true` and the like."""

import re
import shlex
import sys
from pathlib import Path

from nexforge.base.wording import t
from nexforge.proof.scope import without_quoted
from nexforge.system.shells import current_shell

# How long a writer may go on after `head` has had enough. Tests get all the time that the check has.
ENDLESS_AFTER_SECONDS, A_YEAR = 5, 365 * 86_400

_WATCHER = Path(__file__).with_name("pipes.bash")
_PIPE = re.compile(r"(?<![|>])\|(?!\|)&?")
_BEFORE_EARLY_READER = re.compile(_PIPE.pattern + r"\s*(?=(?:head|[ef]?grep|rg|sed|awk|cmp)(?:\s|$|[;&|)]))")
_INNER_SHELL = re.compile(r"""\b(?:ba|da|z)?sh\s+-[a-z]*c\s+(['"])(.*?)\1""", re.DOTALL)
_LOCAL_SHELL = re.compile(
    r"""(?<![\w./-])(?:[\w./-]*/)?(?:ba|da)?sh\s+(?P<options>(?:-[a-z]+\s+)*-[a-z]*c)\s+
        (?P<quote>['"])(?P<line>(?<=')[^']*|(?<=")(?:\\.|[^"\\])*)(?P=quote)(?=$|[\s;&|)<>])""",
    re.DOTALL | re.VERBOSE,
)
_BEFORE_A_PROGRAM = re.compile(
    r"(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|env|time|exec|nice|timeout\s+\S+|(?:uv|poetry|pipenv|pdm|hatch)\s+run)\s+)*\Z"
)
_SUCCESS = r"(?:(?:/usr)?(?:/bin/)?true|:|exit\s+0|(?:echo|printf)\b(?:[^;&|\n)]|>&)*)"
_FORGIVES = re.compile(
    rf"\|\|\s*{_SUCCESS}\s*(?:$|\)|&&(?!\s*(?:exit|false)))|\|\|\s*(?:true|:|exit\s+0)\s*[;\n]|--exit-zero"
)
_ENDS_IN_SUCCESS = re.compile(rf"(?:(?:^|[;\n])\s*{_SUCCESS}|(?<![&>])&)[\s;]*$")
_CAN_END_EARLY = re.compile(r"\bset\s+-\w*e|\bexit\b(?!\s+0)")


def with_pipes_watched(command: str, runs_tests: bool) -> str:
    """The command line to run for a check, so that a failure inside a pipe fails it."""
    if current_shell().kind != "bash":
        return command
    seconds = A_YEAR if runs_tests else ENDLESS_AFTER_SECONDS
    watcher = shlex.join([".", _WATCHER.as_posix(), Path(sys.executable).as_posix(), str(seconds)])
    start = f"set -o functrace; {watcher}; "
    end = '\n\nnf_end $? "${PIPESTATUS[@]}"'  # for a check that sets an EXIT trap of its own
    for shell in reversed(_shells_with_pipes(command)):
        quote = shell["quote"]
        line = quote + _reading_on(shell["line"], _bare_line_of(shell)) + quote
        watched = f'"$BASH" {shell["options"]} {shlex.quote(start)}{line}{shlex.quote(end)}'
        command = command[: shell.start()] + watched + command[shell.end() :]
    bare = without_quoted(command)
    return start + _reading_on(command, bare) + end if _PIPE.search(bare) else command


def warning_about(command: str) -> str:
    """Empty unless the check may pass whatever its commands find."""
    inner_lines = [match[2] for match in _INNER_SHELL.finditer(command)]
    if any(map(_swallows_failure, [command, *inner_lines])):
        return t("terms.cannot_fail", command=command)
    unwatched = [command, *inner_lines]
    if current_shell().kind == "bash":
        watched = [shell["line"] for shell in _shells_with_pipes(command)]
        unwatched = [line for line in inner_lines if not any(each.startswith(line) for each in watched)]
    if "pipefail" not in command and any(_PIPE.search(without_quoted(line)) for line in unwatched):
        return t("terms.pipe_unwatched", command=command)
    return ""


def has_pipe_behind(command: str, text: str) -> bool:
    """Whether a script that the command leads to has a pipe, which is not watched. `text` is both of them."""
    return bool(_PIPE.search(text.replace(command, "", 1)))


def _shells_with_pipes(command: str) -> list[re.Match[str]]:
    """Each `sh -c` of this machine whose line has one. Behind `docker` or `ssh` our bash would not be there."""
    bare, shells = without_quoted(command), []
    for shell in _LOCAL_SHELL.finditer(command):
        is_unquoted = bare[shell.start()] == command[shell.start()]
        if is_unquoted and _BEFORE_A_PROGRAM.search(bare[: shell.start()]) and _PIPE.search(_bare_line_of(shell)):
            shells.append(shell)
    return shells


def _bare_line_of(shell: re.Match[str]) -> str:
    line = shell["line"].replace('\\"', ' "') if shell["quote"] == '"' else shell["line"]
    return without_quoted(line)


def _reading_on(line: str, bare: str) -> str:
    if "<<" not in bare:  # the text of a here-document must stay as it is
        for reader in reversed(list(_BEFORE_EARLY_READER.finditer(bare))):
            line = f"{line[: reader.end()]} nf_reading_on {line[reader.end() :]}"
    return line


def _swallows_failure(command: str) -> bool:
    bare = without_quoted(command).strip()
    return bool(_FORGIVES.search(bare) or (_ENDS_IN_SUCCESS.search(bare) and not _CAN_END_EARLY.search(bare)))
