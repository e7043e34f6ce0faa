"""Git for a batch: no prompt, a time limit, and its output as bytes."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from nexforge.batch.file import without_login
from nexforge.errors import UserError
from nexforge.figures import duration, size
from nexforge.programs import find_program
from nexforge.text import one_line
from nexforge.tools.output import TwoPipes
from nexforge.tools.process import run_process
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

MAX_SECONDS = 1800
MAX_BYTES = 200_000_000  # of a patch, and of a project that is sent to a worker


class _Streams(TwoPipes):
    def __init__(self) -> None:
        super().__init__(kept_bytes=1000)
        self.stdout = bytearray()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            super().pipe_data_received(fd, data)
        elif len(self.stdout) <= MAX_BYTES:
            self.stdout += data


async def git(
    workspace: Workspace, *arguments: str | Path, stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    if not (program := find_program("git")):
        raise UserError(t("batch.no_git"))
    words, streams = [program, "--no-optional-locks", *map(str, arguments)], _Streams()
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        finished = await run_process(
            workspace, words, MAX_SECONDS, variables, stdin=file, collector=streams, apart=True
        )
    if finished.exit_code != 0:
        cause = f"> {duration(MAX_SECONDS)}" if finished.exit_code is None else one_line(finished.output, 400)
        raise UserError(without_login(f"git {arguments[0]}: {cause}"))
    if len(streams.stdout) > MAX_BYTES:
        raise UserError(t("batch.too_large", limit=size(MAX_BYTES)))
    return bytes(streams.stdout)


async def commit_named(workspace: Workspace, ref: str) -> str:
    """A branch that only the remote has counts too. Empty if there is none."""
    asked = "".join(f"{name}^{{commit}}\n" for name in (ref, f"origin/{ref}"))
    found = await git(workspace, "cat-file", "--batch-check=%(objectname)", stdin=asked.encode())
    return next((line for line in found.decode().splitlines() if line.isalnum()), "")
