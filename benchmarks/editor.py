"""`nf acp` beside the least agent that the protocol's SDK allows: .venv/bin/python -m benchmarks.editor

It installs both, and starts them in turn, so that a machine whose speed drifts slows both alike.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.machine import machine
from benchmarks.programs import OURS, ROOT, install_python_package
from benchmarks.rig import Row, ms, running, staged
from benchmarks.server import Say

SDK = "agent-client-protocol"
LEAST_AGENT = """
import asyncio
from acp import InitializeResponse, run_agent

class Least:
    async def initialize(self, protocol_version, **_):
        return InitializeResponse(protocol_version=protocol_version)

asyncio.run(run_agent(Least()))
"""


def ask(process, method, **params):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
    process.stdin.flush()
    if "result" not in (answer := json.loads(process.stdout.readline())):
        raise RuntimeError(f"{method} was answered with {answer}")
    return time.perf_counter()


def start(installed, name):
    """Seconds from the start to the answer to `initialize`, and from there to an open chat."""
    with staged(installed, lambda body: Say("Done.")) as (stage, _):
        command = stage.nf("acp") if name == OURS else [installed / SDK / "bin/python", "-c", LEAST_AGENT]
        began = time.perf_counter()
        with running(stage.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as process:
            answered = ask(process, "initialize", protocolVersion=1)
            opened = ask(process, "session/new", cwd=str(stage.project), mcpServers=[]) if name == OURS else answered
        return answered - began, opened - answered


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        installed, runs = Path(folder).resolve(), {OURS: [], SDK: []}
        install_python_package(installed, OURS, ROOT)
        install_python_package(installed, SDK, f"{SDK}=={version(SDK)}")
        for number in range(options.runs):
            for name in (OURS, SDK) if number % 2 else (SDK, OURS):
                runs[name].append(start(installed, name))
    ours, least = (statistics.median(seconds for seconds, _ in runs[name]) for name in (OURS, SDK))
    figure = f"{ms(ours)}: {ours / least:.2f} times the least agent ({ms(least)})"
    print(f"{machine()}; {SDK} {version(SDK)}; medians of {options.runs} runs\n")
    print("| measure | measured | target | |\n|---|---|---|---|")
    print(Row("start to the answer to `initialize`", figure, "at most 1.3 times", ours <= 1.3 * least))
    print(f"| from there to the first open chat | {ms(statistics.median(each for _, each in runs[OURS]))} | | |")


if __name__ == "__main__":
    main()
