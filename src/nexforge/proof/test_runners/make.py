"""make, which may run the tests of any language."""

import os
import posixpath
import re
from collections.abc import Sequence, Set
from pathlib import Path

from nexforge.proof.scope import CheckScope, Read, SimpleCommand
from nexforge.proof.test_runners.interface import CommandFiles, Ecosystem, FileRole, Patterns
from nexforge.system.programs import find_program

_DEFAULT_NAMES = ("GNUmakefile", "makefile", "Makefile")
_MAKEFILE = re.compile(r"(?:^|/)(?:(?:gnu)?makefile|[^/]+\.mk)$", re.IGNORECASE)
# A list of sources or libraries, of plain words only.
_FILE_LIST = re.compile(
    r"^(\w*(?:SRCS?|SOURCES?|OBJS?|OBJECTS?|LIBS|HEADERS|HDRS))[ \t]*[:+?]?=(?>(?:[\w./+ \t-]|\\\r?\n)*)(?=\r?$)",
    re.MULTILINE,
)


class Make(Ecosystem):
    """make. Its makefiles are the runner's settings, apart from their lists of source files."""

    runs_the_others = True
    # No variable asks for English, since the tests would get that too.
    patterns = Patterns(
        program="g?make",
        no_setup=r"No rule to make target .[^\s,]+\.  Stop|no makefile found"
        r"|没有规则可制作目标“[^\s，]+”。|找不到 makefile",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        has_target = any(re.search(r"^test\s*:(?!=)", read(name) or "", re.MULTILINE) for name in _DEFAULT_NAMES)
        return "make test" if has_target and find_program("make") else ""

    def task_texts(self, words: set[str], folders: Sequence[str], read: Read) -> dict[str, str]:
        if not _is_among({posixpath.basename(word) for word in words}):
            return {}
        included = sorted(word for word in words if word.endswith(".mk") and not word.startswith(("/", "..")))
        names = (folder + name for folder in folders for name in (*_DEFAULT_NAMES, *included))
        texts = {f"{name}:": read(name) for name in names}
        return {key: text for key, text in texts.items() if text}

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        return CommandFiles(scripts=re.findall(r"\bmake\b[^;&|]*\s-f\s*([\w./-]+)", " ".join(command.words)))

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        return FileRole.RUNNER_SETTINGS if _is_among(scope.words) and _MAKEFILE.search(name) else None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        if not (approved and _MAKEFILE.search(name)):
            return None
        lists = {found[1]: found[0] for found in _FILE_LIST.finditer(present) if "TEST" not in found[1].upper()}
        names = [found[1] for text in (approved, present) for found in _FILE_LIST.finditer(text)]

        def present_list(old: re.Match[str]) -> str:
            is_once_in_each = names.count(old[1]) == 2
            return lists.get(old[1], old[0]) if is_once_in_each else old[0]

        return _FILE_LIST.sub(present_list, approved)

    def rebuild_variables(self, scope: CheckScope) -> dict[str, str]:
        """What make takes for up to date may have been put there by hand."""
        return {"MAKEFLAGS": f"{os.getenv('MAKEFLAGS', '')} -B".strip()} if _is_among(scope.words) else {}


def _is_among(programs: Set[str]) -> bool:
    return "make" in programs or "gmake" in programs
