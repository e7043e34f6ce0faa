"""Git's output for a batch, as bytes and up to a limit."""

from collections.abc import Mapping
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.batch.file import without_login
from nexforge.display.figures import duration, size
from nexforge.system.git import MAX_SECONDS
from nexforge.system.git_process import run_git
from nexforge.system.output import TwoPipes
from nexforge.system.project import Project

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
    project: Project, *arguments: str | Path, stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    streams = _Streams()
    finished = await run_git(project, *map(str, arguments), variables=variables, stdin=stdin, collector=streams)
    if finished.exit_code != 0:
        cause = one_line(finished.output, 400)
        if finished.exit_code is None:
            cause = f"> {duration(MAX_SECONDS)}"
        raise UserError(without_login(f"git {arguments[0]}: {cause}"))
    if len(streams.stdout) > MAX_BYTES:
        raise UserError(t("batch.too_large", limit=size(MAX_BYTES)))
    return bytes(streams.stdout)


async def commit_named(project: Project, ref: str) -> str:
    """A branch that only the remote has counts too. Empty if there is none."""
    asked = "".join(f"{name}^{{commit}}\n" for name in (ref, f"origin/{ref}"))
    found = await git(project, "cat-file", "--batch-check=%(objectname)", stdin=asked.encode())
    return next((line for line in found.decode().splitlines() if line.isalnum()), "")
