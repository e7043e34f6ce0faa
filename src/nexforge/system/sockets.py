"""The user's local sockets. A read-only mount does not shut one, and through Docker's a command could do anything."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Name resolution, logging, the database of a project's tests, and the builder that a Nix toolchain needs.
_NEEDED = re.compile(
    r"/systemd/(?:resolve|journal|userdb)/|/nscd/|/sss/|/avahi-daemon/|^/dev/|^/nix/|\.s\.PGSQL\.\d+$"
    r"|/(?:mysqld?|mariadb|redis|valkey|mongodb|memcached)[^/]*\.sock$"
)
_USUAL = ("/var/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock")
_USUAL_AT_HOME = (".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock")
_LISTENING, _DATAGRAM = "00010000", "0002"


class Sockets:
    """A finder of the sockets to hide. It remembers each, since finding a socket's owner is slow."""

    def __init__(self) -> None:
        self._paths_by_inode: dict[str, list[Path]] = {}

    def of_the_user(self) -> set[Path]:
        """With every link followed. Those that our own commands have opened are left out. Blocking."""
        listed = dict(_bound_sockets())
        if new_inodes := listed.keys() - self._paths_by_inode.keys():
            own_inodes = _inodes_of_our_commands()
            for inode in new_inodes:
                self._paths_by_inode[inode] = [] if inode in own_inodes else _paths_named(listed[inode])
        paths = [*_usual_sockets(), *(path for inode in listed for path in self._paths_by_inode[inode])]
        reachable = {path.resolve() for path in paths if os.access(path, os.W_OK) and path.is_socket()}
        return {path for path in reachable if not _NEEDED.search(str(path))}


def _usual_sockets() -> list[Path]:
    """The kernel's list lacks one that was mounted into a container, and macOS has no such list."""
    named = [os.environ.get("SSH_AUTH_SOCK", ""), os.environ.get("DOCKER_HOST", "").removeprefix("unix://")]
    paths = [*map(Path, (*_USUAL, *named)), *(Path.home() / name for name in _USUAL_AT_HOME)]
    if runtime_folder := os.environ.get("XDG_RUNTIME_DIR"):
        paths += [Path(runtime_folder, name) for name in ("bus", "docker.sock", "podman/podman.sock")]
    return [path for path in paths if path.is_absolute()]


def _bound_sockets() -> Iterator[tuple[str, str]]:
    """Each one's inode, and the name that it was bound with. A name that begins with `@` is no file."""
    try:
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return
    for line in table.split("\n")[1:]:
        columns = line.split(maxsplit=7)
        if len(columns) == 8 and not columns[7].startswith("@"):
            flags, kind, _, inode, name = columns[3:]
            if flags == _LISTENING or kind == _DATAGRAM:
                yield inode, name


def _paths_named(name: str) -> list[Path]:
    """A relative name began at the folder that its program was in."""
    if name.startswith("/"):
        return [Path(name)]
    folders = {Path.home(), Path(tempfile.gettempdir())}
    for link in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            folders.add((link / "cwd").readlink())
    return [folder / name for folder in folders if os.path.lexists(folder / name)]


def _inodes_of_our_commands() -> set[str]:
    import psutil

    inodes = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    inodes.add(str(descriptor.readlink()).removeprefix("socket:[").removesuffix("]"))
    return inodes
