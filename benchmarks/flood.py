"""Prints so many bytes a second, a line at a time, and keeps the rate that it has reached in the file `rate`."""

import itertools
import os
import sys
import time
from pathlib import Path

wanted, printed, began = int(sys.argv[1]), 0, time.perf_counter()
for number in itertools.count(1):
    printed += os.write(1, f"flooding line {number:>12}: {'some words of a log ' * 8}\n".encode())
    if number % 500 == 0:
        time.sleep(max(began + printed / wanted - time.perf_counter(), 0))
    if number % 50_000 == 0:
        Path("rate.new").write_text(str(printed / (time.perf_counter() - began)))
        Path("rate.new").replace("rate")
