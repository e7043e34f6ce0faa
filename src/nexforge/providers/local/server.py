"""One llama.cpp server for each model in use: on loopback, behind a key of its own, and gone when we are."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import httpx

from nexforge.base.errors import UserError
from nexforge.base.text import decode
from nexforge.base.wording import t
from nexforge.providers.local.installed import server_program
from nexforge.system.connection import connect

LOADING_SECONDS = 600
POLL_SECONDS = 0.1
# llama.cpp logs from a thread that it does not wait for, so a quick failure can lose its error. Another start shows it.
MOST_STARTS = 5
QUICK_SECONDS = 10
LOG = "llama-server.log"
# A user's own `LLAMA_ARG_*` outrank these, and a version that lacks one ignores it.
_DEFAULTS = {
    "LLAMA_ARG_JINJA": "1",
    "LLAMA_ARG_N_PARALLEL": "1",  # so that a request has the whole window
    "LLAMA_ARG_BATCH": "512",  # it reports after each batch, so a long prompt on a slow machine is no silence
    "LLAMA_ARG_CACHE_RAM": "4096",  # MiB, for the prompt of the role that waits
}

_servers: dict[tuple[str, int], "LocalServer"] = {}


class LocalServer:
    """One running `llama-server`."""

    def __init__(self, file: str, window: int, home: Path, environment: Mapping[str, str]) -> None:
        self._file, self._window, self._log, self._environment = file, window, home / LOG, environment
        self.key, self.url = os.urandom(16).hex(), ""
        self._process: subprocess.Popen[bytes] | None = None
        self._is_loaded = False
        self._users: set[object] = set()

    @classmethod
    def shared(cls, file: str, window: int, home: Path, environment: Mapping[str, str]) -> "LocalServer":
        """Both roles and the chat use one copy of the weights."""
        return _servers.setdefault((file, window), cls(file, window, home, environment))

    async def ready_for(self, user: object, on_start: Callable[[], None]) -> None:
        """Starts it, also after a crash."""
        self._users.add(user)
        if not self._is_running():
            on_start()
        elif self._is_loaded:
            return

        began = time.monotonic()
        for _ in range(MOST_STARTS):
            process = self._running_process()
            if await self._wait_until_loaded(process):
                return
            if self._logged_error() or time.monotonic() - began > QUICK_SECONDS:
                break

        cause = self._why_not_loaded(process)
        self._stop()
        raise UserError(t("local.not_started", cause=cause, log=self._log))

    def release(self, user: object) -> None:
        self._users.discard(user)
        if not self._users:
            self._stop()

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _running_process(self) -> "subprocess.Popen[bytes]":
        if self._process is None or not self._is_running():
            self._stop()
            self._process = self._start()
        return self._process

    def _start(self) -> "subprocess.Popen[bytes]":
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        options = ["--model", self._file, "--ctx-size", str(self._window), "--host", "127.0.0.1", "--port", str(port)]
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-I", str(Path(__file__).with_name("watchdog.py")), server_program(), *options],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._log.parent,
                env={**_DEFAULTS, **self._environment, "LLAMA_API_KEY": self.key},
                # Ctrl+C in the terminal is for a turn, not for the server.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    async def _wait_until_loaded(self, process: "subprocess.Popen[bytes]") -> bool:
        """False if it ends first, or takes too long."""
        deadline = time.monotonic() + LOADING_SECONDS
        async with connect(self.url, timeout=5) as http:
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.HTTPError):
                    if (await http.get("/health")).is_success:
                        self._is_loaded = True
                        return True
                await asyncio.sleep(POLL_SECONDS)
        return False

    def _logged_lines(self) -> list[str]:
        log = decode(self._log.read_bytes())
        return [line[:300] for line in log.splitlines() if line.strip()]

    def _logged_error(self) -> str:
        errors = (line for line in self._logged_lines() if "error" in line.lower())
        return next(errors, "")

    def _why_not_loaded(self, process: "subprocess.Popen[bytes]") -> str:
        if error := self._logged_error():
            return error
        code = process.poll()
        if code is None:
            return t("local.still_loading", minutes=LOADING_SECONDS // 60)
        ending = t("local.ended", code=code)
        if lines := self._logged_lines():
            return ending + "\n" + t("local.last_line", line=lines[-1])
        return ending

    def _stop(self) -> None:
        if self._process:
            self._process.communicate()  # closes its stdin, and waits for it to end
        self._process, self._is_loaded = None, False
