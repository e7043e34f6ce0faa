"""The tool that runs a command."""

import asyncio
import contextlib
import re
from typing import Annotated

from msgspec import Meta

from nexforge.text import decode
from nexforge.tools.editing import refuse_mask
from nexforge.tools.output import Finished
from nexforge.tools.process import run_process
from nexforge.tools.tool import MAX_RESULT_CHARACTERS, Access, ToolError, tool
from nexforge.tools.workspace import Workspace

Timeout = Annotated[float, Meta(gt=0, le=86_400)]
MAX_WORDS_LOOKED_AT = 20


@tool(Access.RUN)
async def run_shell(workspace: Workspace, command: str, timeout: Timeout = 60) -> str:
    """Run a shell command in the project's root, with no terminal or input. timeout is in seconds.
    Processes that it leaves in the background are ended when it exits."""
    refuse_mask(command, "")
    finished = await run_process(workspace, command, timeout)
    output = await asyncio.to_thread(_read_output, workspace, command, finished)
    if finished.exit_code is None:
        raise ToolError(f"Killed after {timeout:g} s. Pass a longer timeout if it needs one.\n{output}".rstrip())
    if finished.left_running:
        output += f"\n[Ended {finished.left_running} background process(es). For a server, use run_background.]"
    if finished.exit_code:
        raise ToolError(f"Exit code {finished.exit_code}.\n{output}".rstrip())
    return output or "Exit code 0, no output."


def _read_output(workspace: Workspace, command: str, finished: Finished) -> str:
    """A file that the command names and prints whole, as `cat` does, counts as read."""
    words = re.findall(r"""'([^']+)'|"([^"]+)"|([^\s;&|<>()]+)""", command[:2000])[:MAX_WORDS_LOOKED_AT]
    for word in map("".join, words):
        with contextlib.suppress(ToolError, OSError):
            file = workspace.file(word)
            if 0 < file.stat().st_size <= min(len(finished.data), MAX_RESULT_CHARACTERS):
                data = file.read_bytes()
                if decode(data) in finished.output:
                    workspace.seen.note(workspace.name_of(file), data)
    return finished.for_model.rstrip()
