"""`nf`, which kills itself some seconds after its Nth act on a file or a process: dying.py N SECONDS ARGUMENTS…"""

import atexit
import os
import sys
import threading
from pathlib import Path

from nexforge.cli.main import main

ACTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.utime", "sqlite3.connect"}
DEATH = (os.getpid(), 9)  # SIGKILL, and on Windows the exit code
moment, delay, home = int(sys.argv.pop(1)), float(sys.argv.pop(1)), str(Path.home())
acts = 0


def count(event, arguments):
    global acts
    is_write = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if event == "subprocess.Popen" or (event in ACTS and is_write and str(arguments[0]).startswith(home)):
        acts += 1
        if acts == moment:
            threading.Timer(delay, os.kill, DEATH).start() if delay else os.kill(*DEATH)


atexit.register(lambda: os.write(2, f"\n{acts}".encode()))
sys.addaudithook(count)
main()
