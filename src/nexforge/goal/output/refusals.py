"""Tells the user when a command has run into the sandbox, and how to let it through."""

import re
from pathlib import PurePosixPath

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.worktrees import record_of
from nexforge.events import CheckFinished, Event, Notice, Output, ToolFinished
from nexforge.system.sandbox import NO_NETWORK, NO_WRITE, NO_WRITE_ON_MACOS, Sandbox

MAX_TOLD = 10  # in one run
MAX_LINE_CHARACTERS = 2000

_RUNNING_TOOLS = ("run_shell", "run_background", "job_output", "wait_for_job")
_PATH = re.compile(r"""['"`‘]([^'"`‘’]*/[^'"`‘’]*)['"`’]|(?<!\S)([\w.~-]*/[^\s:,'"`)]+)""")


class SandboxRefusals:
    """The watcher of one run's output. A refusal is known only by what the refused program prints."""

    def __init__(self, sandbox: Sandbox, is_seatbelt: bool) -> None:
        self._sandbox, self._told = sandbox, set[str]()
        self._no_write = NO_WRITE_ON_MACOS if is_seatbelt else NO_WRITE

    def notice_for(self, event: Event) -> Notice | None:
        """Each is told once."""
        text = ""
        if self._sandbox.active or self._sandbox.places.is_mounted:
            text = self._explained(_output_in(event))
        if not text or text in self._told or len(self._told) >= MAX_TOLD:
            return None
        self._told.add(text)
        return Notice(text, "warning", "sandbox_refused")

    def _explained(self, output: str) -> str:
        if "sandbox_apply: Operation not permitted" in output:
            return t("sandbox.nested")
        if found := self._no_write.search(output):
            start = output.rfind("\n", 0, found.start()) + 1
            return self._about_write(output[start:].partition("\n")[0][:MAX_LINE_CHARACTERS])
        if self._sandbox.active and (path := self._sandbox.shut_path_in(output)):
            return t("sandbox.hidden", path=one_line(str(path), 300))
        is_offline = self._sandbox.active and not self._sandbox.network
        return t("sandbox.no_network") if is_offline and NO_NETWORK.search(output) else ""

    def _about_write(self, line: str) -> str:
        places, paths = self._sandbox.places, ["".join(each) for each in _PATH.findall(line)]
        for name in record_of(places).borrowed if places.is_mounted else ():
            if any(f"/{name}/" in f"/{path}/" for path in paths):
                return t("sandbox.borrowed", name=name)
        if not self._sandbox.active:
            return ""
        path = PurePosixPath(paths[-1] if paths else "")  # the first may be the program's own
        if (
            not path.is_absolute()
            or path.is_relative_to(places.home)
            or path.is_relative_to(places.of_checkout.project)
        ):
            return t("sandbox.no_write", line=one_line(line, 200))
        return t("sandbox.no_write_at", path=one_line(str(path), 300))


def _output_in(event: Event) -> str:
    match event:
        case ToolFinished(tool=tool, output=output) if tool in _RUNNING_TOOLS:
            return output
        case CheckFinished(passed=False, output=output) | Output(text=output):
            return output
    return ""
