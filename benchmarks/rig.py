"""What the measures share: a fresh stage with its server, and the rows of the table."""

import contextlib
import os
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.programs import Stage
from benchmarks.server import Server


@dataclass
class Row:
    measure: str
    figure: str
    target: str
    is_met: bool

    def __str__(self):
        verdict = "met" if self.is_met else "**missed**"
        return f"| {self.measure} | {self.figure} | {self.target} | {verdict if self.target else ''} |"


@contextlib.contextmanager
def staged(installed, script):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Server(script) as server:
        stage = Stage(installed, Path(folder).resolve(), server.url)
        try:
            yield stage, server
        finally:
            for worker in (workers := workers_in(stage)):
                worker.terminate()
            psutil.wait_procs(workers, 15)


def workers_in(stage):
    """The processes of its detached goals."""
    here = (each for each in psutil.process_iter(["cmdline", "cwd"]) if each.info["cwd"] == str(stage.project))
    return [each for each in here if (each.info["cmdline"] or [])[-1:] == ["nexforge.goal.worker"]]


@contextlib.contextmanager
def running(process):
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(15)
        finally:
            process.kill()


def ms(seconds):
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"
