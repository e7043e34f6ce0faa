"""Finds the machine's browser, and keeps `browser_process.py` running from one call to the next."""

import asyncio
import importlib.util
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from nexforge.base.text import clip
from nexforge.config.places import typed_path
from nexforge.system.output import Finished, TwoPipes
from nexforge.system.process import run_process
from nexforge.system.programs import find_program
from nexforge.system.project import Project
from nexforge.tools.tool import ToolError

ANSWER_SECONDS = 180
IDLE_SECONDS = 600  # an open page can keep a core busy
KEPT_BYTES = 200_000
_PROCESS = Path(__file__).with_name("browser_process.py")
_ON_PATH = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge")
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")
_ON_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")


def has_playwright() -> bool:
    return importlib.util.find_spec("playwright") is not None


def find_browser(setting: str) -> str | None:
    """None unless the browser can be used here."""
    if setting.lower() == "off" or not has_playwright():
        return None
    candidates: list[str | Path] = [typed_path(setting)]
    if not setting:
        # Playwright's own comes first, since Ubuntu's is a snap, which starts in no sandbox.
        candidates = [*sorted(Path.home().glob(".cache/ms-playwright/chromium-*/chrome-linux*/chrome"))[-1:], *_ON_PATH]
        candidates += [f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _ON_MACOS]
        folders = filter(None, map(os.getenv, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
        candidates += [Path(folder, name) for folder in folders for name in _ON_WINDOWS]
    return next(filter(None, map(find_program, candidates)), None)


class _Answers(TwoPipes):
    """Each line of stdout is an answer. Its own data is stderr."""

    def __init__(self) -> None:
        super().__init__(KEPT_BYTES)
        self.lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._line = bytearray()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            super().pipe_data_received(fd, data)
            return
        self._line += data
        if data.endswith(b"\n"):
            self.lines.put_nowait(bytes(self._line))
            self._line.clear()


class BrowserSession:
    """One running browser. A `server` runs beside it, in the same private network."""

    def __init__(self, project: Project, program: str, server: str = "") -> None:
        self.is_confined = bool(project.active_sandbox)
        self.output = _Answers()
        self.last_text = ""  # of the page, as the model was told it
        self._project = project
        reading, writing = os.pipe()
        self._input, self._orders = os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0)
        self._idle: asyncio.TimerHandle | None = None
        words = [sys.executable, "-P", str(_PROCESS), program, "sandbox" if self.is_confined else "outside"]
        self.task = asyncio.create_task(self._run(words, server))

    async def ask(self, order: dict[str, Any]) -> bytes:
        """Without an answer it is ended, since a late one would be taken for that to the next order."""
        if self._idle:
            self._idle.cancel()
        answer = asyncio.create_task(self._exchange(msgspec.json.encode(order) + b"\n"))
        try:
            await asyncio.wait([answer, self.task], timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if answer.done() and not answer.exception():
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.task.cancel)
                return answer.result()
        except asyncio.CancelledError:
            await self.stop()
            raise
        finally:
            answer.cancel()
        why = "ended" if self.task.done() or answer.done() else f"gave no answer in {ANSWER_SECONDS} s, and was ended"
        await self.stop()
        printed = self._project.keys.mask(Finished(None, self.output.data, 0).for_model)
        raise ToolError(f"The browser {why}.\n{clip(printed.strip(), 2000)}".rstrip())

    async def stop(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _exchange(self, line: bytes) -> bytes:
        await asyncio.to_thread(self._orders.write, line)
        return await self.output.lines.get()

    async def _run(self, words: list[str], server: str) -> Finished:
        with self._orders, self._input, tempfile.TemporaryDirectory(prefix="nf-", ignore_cleanup_errors=True) as own:
            # Its profile goes with it, and it neither reads nor writes the user's own.
            variables = dict.fromkeys(("TMPDIR", "TEMP", "TMP", "XDG_CONFIG_HOME"), own)
            command: str | list[str] = words
            if server:
                settings = [f"{name}={folder}" for name, folder in variables.items()]
                command = f"(\n{server}\n) </dev/null >&2 &\nexec {shlex.join(['env', *settings, *words])}"
                variables = {}
            return await run_process(
                self._project, command, None, variables, stdin=self._input, collector=self.output, apart=True
            )
