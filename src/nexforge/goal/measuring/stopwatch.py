"""Times a command from inside the sandbox, whose own start would drown a short time. It imports nothing of ours.

Usage: python stopwatch.py FOLDER. It runs the command in FOLDER/command.json, and writes FOLDER/seconds.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    words = json.loads((folder / "command.json").read_bytes())
    began = time.perf_counter()
    exit_code = subprocess.call(words, shell=isinstance(words, str))
    (folder / "seconds").write_text(repr(time.perf_counter() - began), encoding="ascii")
    sys.exit(exit_code)
