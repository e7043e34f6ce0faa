"""Confines a command: bubblewrap on Linux, Seatbelt on macOS."""

import contextlib
import enum
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nexforge.config.places import Places, typed_path
from nexforge.tools.git_files import GitFiles, find_git_files, repository_of_linked_worktree
from nexforge.tools.worktree_mount import mounts_above_view, mounts_below_view

# Under the user's home, each with the program that fills it. Nothing on PATH is among them.
_CACHES = {
    ".cache": "",
    ".npm": "npm",
    ".yarn/berry": "yarn",
    ".local/share/pnpm/store": "pnpm",
    ".bun/install/cache": "bun",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".gradle": "gradle",
    ".nuget/packages": "dotnet",
}
_CACHE_VARIABLES = {
    **dict.fromkeys(("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"), ("",)),
    **dict.fromkeys(("CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME"), ("",)),
    "CARGO_HOME": ("registry", "git"),
    "GOPATH": ("pkg",),
    "PNPM_HOME": ("store",),
    "XDG_DATA_HOME": ("pnpm/store",),
}
_MACOS_CACHES = {
    "Library/Caches": "",
    "Library/pnpm/store": "pnpm",
    "Library/Developer/Xcode/DerivedData": "xcodebuild",
}
# What programs print when the sandbox refuses them.
NO_WRITE = re.compile(r"read-only file system|\bEROFS\b|只读文件系统", re.IGNORECASE)
NO_WRITE_ON_MACOS = re.compile(r"operation not permitted|\bEPERM\b", re.IGNORECASE)
NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|could not resolve|EAI_AGAIN|ENETUNREACH", re.IGNORECASE
)
_ON_MACOS = sys.platform == "darwin"
_SEATBELT = "/usr/bin/sandbox-exec"
# Its own process list hides this program's environment, which holds the key.
_BUBBLEWRAP_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent")
# Root would otherwise keep the right to mount, and could undo it all.
_ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")


class Right(enum.IntEnum):
    """What a command may do with a path. Where two rules name one path, the higher wins."""

    READ = 0
    WRITE = 1
    READ_AFTER_ALL = 2
    NOTHING = 3


@functools.cache
def available_sandbox() -> str | None:
    """Its name, if it works here. A container or a hardened kernel can refuse an installed one."""
    if _ON_MACOS:
        name, trial = "Seatbelt", [_SEATBELT, "-p", "(version 1)(allow default)"]
    else:
        name, trial = "bubblewrap", _bubblewrap([], network=True)
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(
            [*trial, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10
        )
        return name
    return None


class Sandbox(Struct, dict=True):
    """The rules that confine the commands of a goal, or of a chat in sandbox mode.

    The user can switch it, and name held-out files, while the goal runs.
    """

    places: Places
    active: bool = False
    network: bool = True
    writable: tuple[str, ...] = ()
    hidden: tuple[Path, ...] = ()
    frozen: tuple[Path, ...] = ()

    def widened(self, folder: Path, frozen: tuple[Path, ...]) -> "Sandbox":
        """A copy in which one more folder can be written to, but for some of what it holds."""
        wider = replace(self, frozen=frozen)
        wider.git_files = self.git_files
        wider._writable_paths = [*self._writable_paths, folder.resolve()]
        return wider

    def around(self, command: list[str], view: Sequence[str] = ()) -> list[str]:
        """`view` is bubblewrap's words that mount something else at the project's path."""
        self.places.make_local()  # a folder that does not exist cannot be shut
        rules = sorted(
            {(path.resolve(), right) for path, right in self._rules() if path.exists()},
            key=lambda rule: (len(rule[0].parts), rule),
        )
        if _ON_MACOS:
            return [*seatbelt(rules, self.network), *command]
        return [*_bubblewrap(rules, self.network, self.places, view), *command]

    def variables(self) -> dict[str, str]:
        """`uvx` must write where uv keeps the user's own tools and Pythons, which run outside the sandbox too."""
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "uv"
        own = Path.home() / ".cache/nexforge-uv"
        variables = {"UV_TOOL_DIR": str(own / "tools")}
        if not ("UV_PYTHON_INSTALL_DIR" in os.environ or (data / "python").is_dir()):
            variables["UV_PYTHON_INSTALL_DIR"] = str(own / "python")
        if _ON_MACOS and shutil.which("swift"):
            variables["PATH"] = f"{Path(__file__).with_name('seatbelt_programs')}:{os.environ['PATH']}"
        return variables

    @functools.cached_property
    def git_files(self) -> GitFiles:
        """Blocking the first time."""
        return find_git_files(self.places.project)

    @functools.cached_property
    def _writable_paths(self) -> list[Path]:
        project = self.places.project
        named = (project / typed_path(name) for name in self.writable)
        paths: tuple[Path, ...] = (
            project,
            Path("/tmp"),
            Path(tempfile.gettempdir()),
            *_package_caches(Path.home()),
            *named,
        )
        # A mounted worktree's commands have a repository of their own.
        if not self.places.is_mounted and (repository := repository_of_linked_worktree(project)):
            paths = (*paths, repository)
        return [path.resolve() for path in paths]

    def _is_writable(self, path: Path) -> bool:
        """The innermost rule decides, and the user's home and NexForge's may lie in a writable folder."""
        shut = (Path.home().resolve(), self.places.home, self.places.local, *self.hidden)
        for folder in (path, *path.parents):
            if folder in self._writable_paths or folder in shut:
                return folder in self._writable_paths
        return False

    def _rules(self) -> Iterator[tuple[Path, Right]]:
        project = self.places.project
        yield Path.home(), Right.READ  # it may lie in the temporary folder
        for path in self._writable_paths:
            if path.resolve() == path:  # else a command has put a link there, to be let in elsewhere
                yield path, Right.WRITE
        # Git runs its hooks and the programs in its config later, outside the sandbox.
        of_new_repository = (project / ".git/hooks", project / ".git/config")
        for path in filter(self._is_writable, (*self.git_files.executed, *of_new_repository)):
            yield path, Right.READ_AFTER_ALL
        for path in filter(self._is_writable, self.git_files.repositories):
            yield path, Right.WRITE  # as it was, but a folder with a rule of its own cannot be renamed
        for path in (self.places.local, *self.frozen):
            yield path, Right.READ_AFTER_ALL
        for path in (self.places.home, *self.hidden):
            yield path, Right.NOTHING
            if (worktree := self.places.worktree) and path.is_relative_to(self.places.checkout_top):
                yield worktree / path.relative_to(self.places.checkout_top), Right.NOTHING
        if self.places.key_file.is_symlink():
            yield self.places.key_file, Right.NOTHING


def _package_caches(home: Path) -> list[Path]:
    """Made if they are missing, since their tools could not make them from inside."""
    known = _CACHES | _MACOS_CACHES if _ON_MACOS else _CACHES
    caches = [home / name for name, program in known.items() if not program or shutil.which(program)]
    for variable, parts in _CACHE_VARIABLES.items():
        if Path(folder := os.environ.get(variable, "").split(os.pathsep)[0]).is_absolute():
            caches += [Path(folder, part) for part in parts]
    for cache in caches:
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    if _ON_MACOS:  # it keeps a cache folder beside each user's temporary one
        caches.append(Path(tempfile.gettempdir()).parent / "C")
    return caches


@functools.cache
def _bubblewrap_path() -> str:
    """Found once, so that nothing put on PATH later takes its place."""
    return shutil.which("bwrap") or "bwrap"


def in_view(command: list[str], view: Sequence[str]) -> list[str]:
    """With the mounts of a private view, and no confinement."""
    return [_bubblewrap_path(), "--dev-bind", "/", "/", "--die-with-parent", *view, "--", *command]


def _bubblewrap(
    rules: list[tuple[Path, Right]], network: bool, places: Places | None = None, view: Sequence[str] = ()
) -> list[str]:
    words = [_bubblewrap_path(), *_BUBBLEWRAP_BASE, *([] if network else ["--unshare-net"])]
    if sys.platform != "win32" and os.geteuid() == 0:
        words += ["--cap-drop", "ALL", *(word for kept in _ROOT_KEEPS for word in ("--cap-add", kept))]
    emptied: list[str] = []
    on_top_of_view: list[str] = []
    for path, right in rules:
        seen = str(places.as_commands_see(path) if places else path)
        is_in_project = places and places.project in path.parents
        if seen != str(path) and not is_in_project and right is not Right.NOTHING:
            continue  # the worktree itself is mounted below
        mounts = on_top_of_view if is_in_project or seen != str(path) else words
        if right is Right.NOTHING and path.is_dir():
            mounts += ["--tmpfs", seen]
            emptied += ["--remount-ro", seen]
        elif path.parent != path:
            source = os.devnull if right is Right.NOTHING else str(path)
            mounts += ["--bind" if right is Right.WRITE else "--ro-bind", source, seen]
    inner = [*view, *on_top_of_view]
    return [*words, *(around_view(places, inner) if places else inner), *emptied, "--"]


def around_view(places: Places, view: Sequence[str]) -> list[str]:
    """With the mounts of the goal's worktree, if it has one. Blocking."""
    return [*mounts_below_view(places), *view, *mounts_above_view(places)]


def seatbelt(rules: list[tuple[Path, Right]], network: bool) -> list[str]:
    """The later rule wins. Paths go in as parameters, so that none is read as part of the profile."""
    verdicts = {Right.WRITE: "allow file-read* file-write*", Right.NOTHING: "deny file-read* file-write*"}
    profile = ['(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))']
    parameters = []
    for number, (path, right) in enumerate(rules):
        profile.append(f'({verdicts.get(right, "deny file-write*")} (subpath (param "P{number}")))')
        parameters += ["-D", f"P{number}={path}"]
        if right is Right.WRITE:  # a batch's clone lies within the hidden home
            profile.append(f'(allow file-read-metadata (path-ancestors (param "P{number}")))')
    if not network:
        profile.append('(deny network-outbound (remote ip "*:*"))(allow network-outbound (remote ip "localhost:*"))')
    return [_SEATBELT, "-p", "".join(profile), *parameters]
