"""Files whose content git has already. A large project's first snapshot names them by git's id, and reads none."""

import contextlib
import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.snapshots.scanning import Signature
from nexforge.system.git import git, try_git

IN_GIT = "git "  # begins the digest of such a file
MIN_INDEX_BYTES = 200_000  # about 2,000 files. Fewer are read sooner than git is asked

_UNCONVERTED = ":(attr:!filter !ident !working-tree-encoding)"


@dataclass(frozen=True)
class GitBlobs:
    """Git's word on which files are unchanged, at one moment."""

    asked_at: int  # in nanoseconds
    by_name: dict[str, tuple[str, int]]  # the digest and the size

    def digest_of(self, name: str, signature: Signature) -> str | None:
        """A file with converted line ends has another size. One written since the question may be anything."""
        digest, size = self.by_name.get(name, (None, None))
        tick = 50_000_000 if signature[2] % 1_000_000_000 else 2_000_000_000  # of the file system's clock
        return digest if size == signature[0] and max(signature[1:3]) < self.asked_at - tick else None


def ask_git(root: Path) -> GitBlobs:
    asked_at = time.time_ns()
    with contextlib.suppress(UserError, OSError):  # no git, or no repository
        index = root / os.fsdecode(git(root, "rev-parse", "--git-path", "index").rstrip(b"\r\n"))
        if index.stat().st_size >= MIN_INDEX_BYTES:
            return GitBlobs(asked_at, _unchanged_files(root))
    return GitBlobs(asked_at, {})


def _unchanged_files(root: Path) -> dict[str, tuple[str, int]]:
    strictly = ("-c", "core.checkStat=default", "-c", "core.trustctime=true")
    listed = git(
        root, *strictly, "diff-files", "-z", "--name-only", "--relative", "--ignore-submodules", "--", _UNCONVERTED
    )
    changed, ids = {*os.fsdecode(listed).split("\0")}, {}
    for entry in os.fsdecode(git(root, "ls-files", "-z", "--stage", "-v", "--", _UNCONVERTED)).split("\0"):
        about, _, name = entry.partition("\t")
        # Any other letter is a file that git has been told not to look at.
        if about.startswith("H 100") and about.endswith(" 0") and name not in changed:
            ids[name] = about[9:-2]
    asked = "".join(f"{each}\n" for each in ids.values()).encode()
    sizes = git(root, "cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked).split(b"\n")
    return {
        name: (IN_GIT + id, int(size)) for (name, id), size in zip(ids.items(), sizes, strict=False) if size.isdigit()
    }


def is_content_of(digest: str, data: bytes) -> bool:
    if not digest.startswith(IN_GIT):
        return hashlib.sha256(data).hexdigest() == digest
    kind = "sha1" if len(digest) == len(IN_GIT) + 40 else "sha256"
    return IN_GIT + hashlib.new(kind, b"blob %d\0" % len(data) + data).hexdigest() == digest


def content_in_git(root: Path, name: str, digest: str) -> bytes | None:
    """From the file while that is unchanged, which saves starting git."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path := f"{root}/{name}"):  # noqa: PTH113 (pathlib would double the time)
            with open(path, "rb") as file:  # noqa: PTH123
                if is_content_of(digest, data := file.read()):
                    return data
    with contextlib.suppress(UserError, OSError):
        if is_content_of(digest, data := try_git(root, "cat-file", "blob", digest.removeprefix(IN_GIT)).stdout):
            return data
    return None
