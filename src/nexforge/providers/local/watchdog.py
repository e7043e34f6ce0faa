"""Runs a program until this one's stdin closes, which the system does even for a parent that was killed."""

import os
import subprocess
import sys
import threading


def _kill_at_end_of_input(program: "subprocess.Popen[bytes]") -> None:
    os.read(sys.stdin.fileno(), 1)
    program.kill()


if __name__ == "__main__":
    started = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_kill_at_end_of_input, args=(started,), daemon=True).start()
    code = started.wait()
    sys.exit(128 - code if code < 0 else code)  # a signal, as a shell tells it
