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

from nexforge.config.credentials import credential_stores, real_paths
from nexforge.config.places import Places, typed_path
from nexforge.config.settings import Goal
from nexforge.system.git_files import GitFiles, find_git_files, git_settings_as_variables, repository_of_linked_worktree
from nexforge.system.package_caches import package_caches
from nexforge.system.sockets import Sockets
from nexforge.system.worktree_mount import mounts_above_view, mounts_below_view
from nexforge.system.write_log import can_trace

# What programs print when the sandbox refuses them.
NO_WRITE = re.compile(r"read-only file system|\bEROFS\b|只读文件系统", re.IGNORECASE)
NO_WRITE_ON_MACOS = re.compile(r"operation not permitted|\bEPERM\b", re.IGNORECASE)
NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|could not resolve|EAI_AGAIN|ENETUNREACH", re.IGNORECASE
)
_NO_ACCESS = re.compile(
    r"no such file|permission denied|not permitted|connection refused|can(?:no|')t |could not |unable to "
    r"|ENOENT|EACCES|没有那个文件|权限不够",
    re.IGNORECASE,
)
MAX_SEARCHED_CHARACTERS = 20_000
_ON_MACOS = sys.platform == "darwin"
_SEATBELT = "/usr/bin/sandbox-exec"
# Its own process list hides this program's environment, which holds the key.
_BUBBLEWRAP_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent")
_SOCKETS_OF_DATABASES = tuple(Path("/run", name) for name in ("postgresql", "mysqld", "mariadb", "redis", "mongodb"))
# Root would otherwise keep the right to mount, and could undo it all.
_ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")


class Right(enum.IntEnum):
    """What a command may do with a path. Where two rules name one path, the higher wins."""

    READ = 0
    WRITE_IN_LAYER = 1  # which is thrown away afterwards
    WRITE = 2
    READ_AFTER_ALL = 3
    NOTHING = 4


@functools.cache
def available_sandbox() -> str | None:
    """Its name, if it works here. A container or a hardened kernel can refuse an installed one."""
    if _ON_MACOS:
        name, trial = "Seatbelt", [_SEATBELT, "-p", "(version 1)(allow default)"]
    else:
        name, trial = "bubblewrap", _bubblewrap([], network=True)
    return name if _can_start(trial) else None


def can_trace_writes() -> bool:
    """Blocking the first time."""
    return available_sandbox() == "bubblewrap" and can_trace(tuple(_bubblewrap([], network=True)))


def _can_start(sandbox_words: list[str]) -> bool:
    trial = [*sandbox_words, "/bin/sh", "-c", ":"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10)
        return True
    return False


@functools.cache
def _can_have_a_layer(folder: Path) -> bool:
    """It takes bubblewrap 0.10, Linux 5.11, and a folder that holds no other mount."""
    return not _ON_MACOS and _can_start(_bubblewrap([(folder, Right.WRITE_IN_LAYER)], network=True))


class Sandbox(Struct, dict=True):
    """The rules that confine the commands of a goal, or of a chat in sandbox mode.

    The user can switch it, and name held-out files, while the goal runs.
    """

    places: Places
    active: bool = False
    network: bool = True
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()  # credentials and sockets that are not hidden
    hidden: tuple[Path, ...] = ()
    frozen: tuple[Path, ...] = ()
    sealed_but_for: tuple[Path, ...] = ()  # if there are any, no write lasts but those to them and to the project

    @classmethod
    def of(cls, places: Places, settings: Goal, active: bool = False) -> "Sandbox":
        return cls(places, active, settings.sandbox_network, settings.sandbox_writable, settings.sandbox_readable)

    def switched_on(self) -> "Sandbox":
        return self._copy(active=True)

    def opened(self, paths: Sequence[str]) -> "Sandbox":
        return self._copy(readable=(*self.readable, *paths))

    def widened(self, folder: Path, frozen: tuple[Path, ...]) -> "Sandbox":
        """A copy in which one more folder can be written to, but for some of what it holds."""
        wider = self._copy(frozen=frozen, readable=(*self.readable, str(folder)))
        wider._writable_paths = [*self._writable_paths, folder.resolve()]
        return wider

    def sealed(self, reports: Path, spare_cache: Path, is_cut_off: bool = False) -> "Sandbox":
        """A copy for code that is broken on purpose. It is active even where the user has switched this one off."""
        sealed = self._copy(active=True, sealed_but_for=(reports.resolve(), spare_cache.resolve()))
        if not self.active:  # the tests may need all that they usually have
            sealed.network = True
            sealed.readable = ("/",)
            sealed._writable_paths = [*self._writable_paths, Path.home().resolve()]
        if is_cut_off:
            sealed.network = False
            sealed.hidden = (*self.hidden, *_SOCKETS_OF_DATABASES)
        return sealed

    def _copy(self, **changes: object) -> "Sandbox":
        """Blocking the first time."""
        copy = replace(self, **changes)
        copy.git_files = self.git_files
        copy._writable_paths = self._writable_paths
        copy._sockets = self._sockets
        return copy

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
        """Blocking the first time."""
        # `uvx` must write where uv keeps the user's own tools and Pythons, which run outside the sandbox too.
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "uv"
        own = Path.home() / ".cache/nexforge-uv"
        variables = {"UV_TOOL_DIR": str(own / "tools")}
        if not ("UV_PYTHON_INSTALL_DIR" in os.environ or (data / "python").is_dir()):
            variables["UV_PYTHON_INSTALL_DIR"] = str(own / "python")
        if _ON_MACOS and shutil.which("swift"):
            variables["PATH"] = f"{Path(__file__).with_name('seatbelt_programs')}:{os.environ['PATH']}"
        if self.git_files.signs_commits:  # the keys are hidden, so every commit would fail
            variables |= git_settings_as_variables({"commit.gpgsign": "false", "tag.gpgsign": "false"})
        if self.sealed_but_for:
            variables |= self._in_place_of_layers()
        return variables

    def shut_path_in(self, output: str) -> Path | None:
        """A credential or a socket that a command failed to reach, as far as its output tells. Blocking."""
        lines = [line for line in output[-MAX_SEARCHED_CHARACTERS:].split("\n") if _NO_ACCESS.search(line)]
        for path in self.shut_paths() if lines else ():
            last_parts = "/".join(path.parts[-2:]) if path.parent != Path.home() else path.name
            is_named = re.compile(rf"(?<![\w.-]){re.escape(last_parts)}(?![\w.-])").search
            if any(map(is_named, lines)):
                return path
        return None

    def _in_place_of_layers(self) -> dict[str, str]:
        """Without a layer a folder is read-only, and these are the ones that no test run can do without."""
        reports, spare_cache = self.sealed_but_for
        variables = {}
        if not _can_have_a_layer(Path(tempfile.gettempdir()).resolve()):
            variables["TMPDIR"] = str(reports)
        if not _can_have_a_layer((Path.home() / ".cache").resolve()):
            variables["XDG_CACHE_HOME"] = str(spare_cache)
            variables["GOCACHE"] = str(spare_cache / "go-build")
        return variables

    def shut_paths(self) -> list[Path]:
        """The user's credentials and sockets, less those that they have opened. Blocking."""
        project = self.places.project
        opened = real_paths(project, self.readable)
        stores = credential_stores(project, self.readable)
        out_of_the_question = [*opened, *stores, project, self.places.home]
        sockets = [
            socket for socket in self._sockets.of_the_user() if not any(map(socket.is_relative_to, out_of_the_question))
        ]
        return [path for path in (*stores, *sockets) if path not in self._writable_paths]

    @functools.cached_property
    def _sockets(self) -> Sockets:
        return Sockets()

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
            *package_caches(_ON_MACOS),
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
                yield path, self._right_to_write(path)
        for path in self.sealed_but_for:
            yield path, Right.WRITE
        yield from self._rules_for_credentials()
        # Git runs its hooks and the programs in its config later, outside the sandbox.
        of_new_repository = (project / ".git/hooks", project / ".git/config")
        for path in filter(self._is_writable, (*self.git_files.executed, *of_new_repository)):
            yield path, Right.READ_AFTER_ALL
        for path in filter(self._is_writable, self.git_files.repositories):
            yield path, self._right_to_write(path)  # as it was, but a folder with a rule of its own cannot be renamed
        for path in (self.places.local, *self.frozen):
            yield path, Right.READ_AFTER_ALL
        for path in (self.places.home, *self.hidden):
            yield path, Right.NOTHING
            if (worktree := self.places.worktree) and path.is_relative_to(self.places.checkout_top):
                yield worktree / path.relative_to(self.places.checkout_top), Right.NOTHING
        if self.places.key_file.is_symlink():
            yield self.places.key_file, Right.NOTHING

    def _right_to_write(self, path: Path) -> Right:
        project = self.places.project
        if not self.sealed_but_for or path == project:  # a private view takes the project's place
            return Right.WRITE
        if path.is_relative_to(project) or not _can_have_a_layer(path):
            return Right.READ
        return Right.WRITE_IN_LAYER

    def _rules_for_credentials(self) -> Iterator[tuple[Path, Right]]:
        shut = self.shut_paths()
        for path in shut:
            yield path, Right.NOTHING
        folders_of_programs = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
        if shut:
            for path in real_paths(self.places.project, [*self.readable, *folders_of_programs]):
                if any(store in path.parents for store in shut):
                    yield path, Right.READ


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
        elif right is Right.WRITE_IN_LAYER:
            mounts += ["--overlay-src", str(path), "--tmp-overlay", seen]
        elif path.parent != path:
            source = os.devnull if right is Right.NOTHING else str(path)
            option = "--bind" if right is Right.WRITE else "--ro-bind"
            mounts += [option, source, seen]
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
        if right is Right.READ:  # it may lie in a hidden folder
            profile.append(f'(allow file-read* (subpath (param "P{number}")))')
        if right is Right.NOTHING:
            profile.append(f'(deny network-outbound (remote unix-socket (subpath (param "P{number}"))))')
        profile.append(f'({verdicts.get(right, "deny file-write*")} (subpath (param "P{number}")))')
        parameters += ["-D", f"P{number}={path}"]
        if right is Right.WRITE:  # a batch's clone lies within the hidden home
            profile.append(f'(allow file-read-metadata (path-ancestors (param "P{number}")))')
    if not network:
        profile.append('(deny network-outbound (remote ip "*:*"))(allow network-outbound (remote ip "localhost:*"))')
    return [_SEATBELT, "-p", "".join(profile), *parameters]
