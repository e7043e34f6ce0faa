"""F3: the message in the user's own editor. Turns and goals go on meanwhile."""

import asyncio
import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from nexforge.base.errors import UserError
from nexforge.base.text import decode, visible
from nexforge.base.wording import t
from nexforge.system.programs import find_program


async def edited_outside(app: App[Any], text: str) -> str:
    command = _editor()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8")
        try:
            with app.batch_update(), app.suspend():
                failure = await _run([*command, str(file)])
        except SuspendNotSupported:
            failure = t("editor.no_terminal")
        if failure:
            raise UserError(t("editor.failed", command=command[0], cause=failure))
        return visible(decode(file.read_bytes())).rstrip()


def _editor() -> list[str]:
    if sys.platform == "win32":
        fallback = "notepad"
    else:
        fallback = "nano" if find_program("nano") else "vi"
    named = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or fallback
    words = [named] if find_program(named) else shlex.split(named.replace("\\", "/"))
    return [find_program(words[0]) or words[0], *words[1:]]


async def _run(command: list[str]) -> str:
    """Returns why it failed. An exception would leave the app suspended."""
    handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is the editor's
    try:
        code = await (await asyncio.create_subprocess_exec(*command)).wait()
    except OSError as error:
        return str(error.strerror)
    finally:
        signal.signal(signal.SIGINT, handler)
    return t("editor.exit_code", code=code) if code else ""
