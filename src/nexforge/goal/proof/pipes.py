"""The ways in which a command line can hide a failure from its exit code: a pipe, `|| true` and the like."""

import re
import shlex
import sys
from pathlib import Path

from nexforge.tools.shells import current_shell
from nexforge.wording import t

# How long a writer may go on after `head` has had enough. Tests get all the time that the check has.
ENDLESS_AFTER_SECONDS, A_YEAR = 5, 365 * 86_400

_WATCHER = Path(__file__).with_name("pipes.bash")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*""", re.DOTALL)
_PIPE = re.compile(r"(?<![|>])\|(?!\|)&?")
_BEFORE_EARLY_READER = re.compile(_PIPE.pattern + r"\s*(?=(?:head|[ef]?grep|rg|sed|awk|cmp)(?:\s|$|[;&|)]))")
_INNER_SHELL = re.compile(r"""\b(?:ba|da|z)?sh\s+-[a-z]*c\s+(['"])(.*?)\1""", re.DOTALL)
_SUCCESS = r"(?:(?:/usr)?(?:/bin/)?true|:|exit\s+0|(?:echo|printf)\b(?:[^;&|\n)]|>&)*)"
_FORGIVES = re.compile(
    rf"\|\|\s*{_SUCCESS}\s*(?:$|\)|&&(?!\s*(?:exit|false)))|\|\|\s*(?:true|:|exit\s+0)\s*[;\n]|--exit-zero"
)
_ENDS_IN_SUCCESS = re.compile(rf"(?:(?:^|[;\n])\s*{_SUCCESS}|(?<![&>])&)[\s;]*$")
_CAN_END_EARLY = re.compile(r"\bset\s+-\w*e|\bexit\b(?!\s+0)")


def with_pipes_watched(command: str, runs_tests: bool) -> str:
    """The command line to run for a check, so that a failure inside a pipe fails it."""
    bare = _without_quoted(command)
    if not (_PIPE.search(bare) and current_shell().kind == "bash"):
        return command
    if "<<" not in bare:  # the text of a here-document must stay as it is
        for reader in reversed(list(_BEFORE_EARLY_READER.finditer(bare))):
            command = f"{command[: reader.end()]} nf_reading_on {command[reader.end() :]}"
    watcher = [
        ".",
        _WATCHER.as_posix(),
        Path(sys.executable).as_posix(),
        str(A_YEAR if runs_tests else ENDLESS_AFTER_SECONDS),
    ]
    # The last line is for a check that sets an EXIT trap of its own.
    return f'set -o functrace; {shlex.join(watcher)}; {command}\n\nnf_end $? "${{PIPESTATUS[@]}}"'


def warning_about(command: str) -> str:
    """Empty unless the check may pass whatever its commands find."""
    inner_lines = [match[2] for match in _INNER_SHELL.finditer(command)]
    if any(map(_swallows_failure, [command, *inner_lines])):
        return t("terms.cannot_fail", command=command)
    unwatched = inner_lines if current_shell().kind == "bash" else [command, *inner_lines]
    if "pipefail" not in command and any(_PIPE.search(_without_quoted(line)) for line in unwatched):
        return t("terms.pipe_unwatched", command=command)
    return ""


def _swallows_failure(command: str) -> bool:
    bare = _without_quoted(command).strip()
    return bool(_FORGIVES.search(bare) or (_ENDS_IN_SUCCESS.search(bare) and not _CAN_END_EARLY.search(bare)))


def _without_quoted(command: str) -> str:
    """As long as the command, with all that the shell takes for plain text or a comment blanked out."""
    return _QUOTED.sub(lambda match: (" " if match[0][0] == "#" else "_") * len(match[0]), command)
