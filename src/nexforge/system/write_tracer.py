"""Runs a command on Linux, and appends to a log each path that any of its processes is about to write.

    python -I -S -B write_tracer.py LOG COPIES PROJECT COMMAND...

The kernel holds each such call until this program has read its arguments (seccomp's user notification, Linux 5.5).
A file that is about to be written in place is first copied, as `spare_copy.py` describes.
The tracer refuses nothing, and so is no part of the sandbox. It imports little, since it starts with every command.
"""

import _queue
import _thread
import ctypes
import os
import select
import struct
import sys

_AT_FDCWD = -100
_WRITING_FLAGS = 0o1103  # O_WRONLY, O_RDWR, O_CREAT and O_TRUNC
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_ALLOW, _NOTIFY, _CONTINUE = 0x7FFF0000, 0x7FC00000, 1
_RECEIVE, _SEND, _SET_FLAGS, _SWITCH_AT_ONCE = 0xC0502100, 0xC0182101, 0x40082104, 1
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06

# For each call, the paths that it writes: the places of the folder's descriptor and of the name among its arguments.
_PATHS: dict[str, list[tuple[int | None, int | None]]] = {
    "open": [(None, 0)],
    "creat": [(None, 0)],
    "truncate": [(None, 0)],
    "chmod": [(None, 0)],
    "unlink": [(None, 0)],
    "link": [(None, 1)],
    "symlink": [(None, 1)],
    "rename": [(None, 0), (None, 1)],
    "openat": [(0, 1)],
    "openat2": [(0, 1)],
    "fchmod": [(0, None)],
    "fchmodat": [(0, 1)],
    "fchmodat2": [(0, 1)],
    "unlinkat": [(0, 1)],
    "linkat": [(2, 3)],
    "symlinkat": [(1, 2)],
    "renameat": [(0, 1), (2, 3)],
    "renameat2": [(0, 1), (2, 3)],
}
_FLAGS_AT = {"open": 1, "openat": 2}
_WRITES_IN_PLACE = ("open", "creat", "truncate")  # the starts of their names
_FOLLOWS_LINKS = (*_WRITES_IN_PLACE, "chmod", "fchmod")

_EVERYWHERE = {425: "io_uring_setup", 437: "openat2", 452: "fchmodat2"}
_X86_64 = {2: "open", 76: "truncate", 82: "rename", 85: "creat", 86: "link", 87: "unlink", 88: "symlink", 90: "chmod"}
_X86_64 |= {91: "fchmod", 257: "openat", 263: "unlinkat", 264: "renameat", 265: "linkat", 266: "symlinkat"}
_X86_64 |= {268: "fchmodat", 316: "renameat2"}
_AARCH64 = {35: "unlinkat", 36: "symlinkat", 37: "linkat", 38: "renameat", 45: "truncate", 52: "fchmod"}
_AARCH64 |= {53: "fchmodat", 56: "openat", 276: "renameat2"}
# The kernel's code for the machine, the number of `seccomp` itself, and the calls by their numbers.
_MACHINES = {"x86_64": (0xC000003E, 317, _X86_64 | _EVERYWHERE), "aarch64": (0xC00000B7, 277, _AARCH64 | _EVERYWHERE)}

if sys.platform == "linux":
    _libc = ctypes.CDLL(None)

    def main(log_path: str, copies: str, project: str, command: list[str]) -> int:
        machine, seccomp, calls = _MACHINES[os.uname().machine]
        log = os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        _libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
        project_start = os.fsencode(project) + b"/"
        copier = _Copier(copies, project_start)
        listener = _listen(seccomp, _filter_for(machine, calls))  # from here on this thread must write no other file
        child = os.posix_spawnp(command[0], command, _first_environment(), setsigdef=(_SIGPIPE, _SIGXFSZ))
        ended = os.pidfd_open(child)
        logged: set[bytes] = set()
        while ended not in select.select([listener, ended], [], [])[0]:
            notification = ctypes.create_string_buffer(80)
            if _libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), notification):
                continue  # a signal has interrupted the call
            number, process, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", notification.raw)
            for entry in _entries_for(process, calls[call], arguments, project_start):
                if entry not in logged:
                    logged.add(entry)
                    os.write(log, entry + b"\0")
                if calls[call].startswith(_WRITES_IN_PLACE):
                    copier.copy_if_linked(process, entry[1:])
            _libc.ioctl(listener, ctypes.c_ulong(_SEND), struct.pack("QqiI", number, 0, 0, _CONTINUE))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return code if code >= 0 else 128 - code

    class _Copier:
        """It copies in a thread of its own. That starts before the filter is set, and so its writes are not held."""

        def __init__(self, copies: str, project_start: bytes) -> None:
            self._copies, self._project_start = copies, project_start
            self._asked: _queue.SimpleQueue[tuple[str, bytes]] = _queue.SimpleQueue()
            self._done: _queue.SimpleQueue[None] = _queue.SimpleQueue()
            _thread.start_new_thread(self._serve, ())

        def copy_if_linked(self, process: int, path: bytes) -> None:
            if not path.startswith(self._project_start):
                return
            try:
                descriptor = os.open(b"/proc/%d/root%s" % (process, path), os.O_PATH | os.O_NOFOLLOW)
            except OSError:  # a new file
                return
            file = f"/proc/self/fd/{descriptor}"
            # The path is asked for again, since the command could have put a link to a hidden file in its place.
            if os.fstat(descriptor).st_nlink > 1 and os.readlink(os.fsencode(file)) == path:
                self._asked.put((file, path.removeprefix(self._project_start)))
                self._done.get()
            os.close(descriptor)

        def _serve(self) -> None:
            sys.path.append(os.path.abspath(f"{__file__}/../../.."))
            try:
                while True:
                    self._copy(*self._asked.get())
                    self._done.put(None)
            except Exception as error:  # the command would wait for ever
                os.write(2, f"NexForge could not copy a file before this command wrote to it: {error!r}\n".encode())
                os._exit(1)

        def _copy(self, file: str, name: bytes) -> None:
            from pathlib import Path

            from nexforge.system.spare_copy import is_exempt, make_spare_copy

            if not is_exempt(name, Path(self._copies)):
                make_spare_copy(Path(file), Path(self._copies))

    def _first_environment() -> dict[bytes, bytes]:
        """Python may have changed the locale in its own."""
        with open("/proc/self/environ", "rb") as file:
            variables = [each.partition(b"=") for each in file.read().split(b"\0")]
        return {name: value for name, _, value in variables if name}

    def _filter_for(machine: int, calls: dict[int, str]) -> bytes:
        """A step is its code, how many steps to skip if its test holds and if it does not, and a value."""
        steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, machine), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, 0)]
        for number, name in calls.items():
            if name in _FLAGS_AT:
                steps += [(_IF_EQUAL, 0, 4, number), (_LOAD, 0, 0, 16 + 8 * _FLAGS_AT[name])]
                steps += [(_IF_ANY_BIT, 0, 1, _WRITING_FLAGS), (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)]
            else:
                steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _NOTIFY)]
        steps.append((_RETURN, 0, 0, _ALLOW))
        return b"".join(struct.pack("HBBI", *step) for step in steps)

    def _listen(seccomp: int, steps: bytes) -> int:
        buffer = ctypes.create_string_buffer(steps)
        program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
        _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):  # the first needs Linux 5.19
            listener: int = _libc.syscall(seccomp, _SET_MODE_FILTER, flags, program)
            if listener >= 0:
                _libc.ioctl(listener, ctypes.c_ulong(_SET_FLAGS), ctypes.c_ulong(_SWITCH_AT_ONCE))  # since Linux 6.6
                return listener
        raise SystemExit("seccomp is not available")

    def _entries_for(process: int, call: str, arguments: list[int], project_start: bytes) -> list[bytes]:
        """In the forms that `write_log.py` describes."""
        if call == "io_uring_setup":  # its writes make no calls
            return [b"?"]
        entries = []
        for folder_at, name_at in _PATHS[call]:
            folder = _AT_FDCWD if folder_at is None else ctypes.c_int(arguments[folder_at]).value
            try:
                name = b"" if name_at is None else _text_at(process, arguments[name_at])
                path = _real_path(process, folder, name, call.startswith(_FOLLOWS_LINKS))
            except PermissionError:  # the process has made itself unreadable
                entries.append(b"?")
            except (OSError, OverflowError):  # the call will fail too
                continue
            else:
                if path.startswith(project_start) or b".git" in path:
                    entries.append((b"d" if call.startswith("rename") else b"w") + path)
        return entries

    def _text_at(process: int, address: int) -> bytes:
        memory = os.open(b"/proc/%d/mem" % process, os.O_RDONLY)
        try:
            return os.pread(memory, 4096, address).partition(b"\0")[0]
        finally:
            os.close(memory)

    def _real_path(process: int, folder: int, name: bytes, follows_link: bool) -> bytes:
        """As that process sees it. The links under /proc lead into its own mounts."""
        name = name.replace(b"/proc/self/", b"/proc/%d/" % process)
        if name.startswith(b"/proc/%d/" % process):
            path = name
        elif name.startswith(b"/"):
            path = b"/proc/%d/root%s" % (process, name)
        elif folder == _AT_FDCWD:
            path = b"/proc/%d/cwd/%s" % (process, name)
        else:
            path = b"/proc/%d/fd/%d/%s" % (process, folder, name)
        path = path.rstrip(b"/")
        if follows_link and os.access(path, os.F_OK):
            return _where_it_is(path)
        parent, _, own_name = path.rpartition(b"/")
        unfollowed = _where_it_is(parent) + b"/" + own_name
        return os.path.realpath(unfollowed) if follows_link and os.path.islink(path) else unfollowed

    def _where_it_is(path: bytes) -> bytes:
        descriptor = os.open(path, os.O_PATH)
        try:
            return os.readlink(b"/proc/self/fd/%d" % descriptor)
        finally:
            os.close(descriptor)

    if __name__ == "__main__":
        os._exit(main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4:]))
