"""A real Dask scheduler and worker processes, all on loopback. Each worker has a home and a key of its own."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import psutil
import pytest
from distributed import Client

from tests.batch.team import Ran, batch_file, develops, directs, patch_of, receipt_of, requests_of, run, words
from tests.batch.test_here import stuck
from tests.loopback import closed_port
from tests.parts import need
from tests.world import KEY, eventually

pytestmark = pytest.mark.slow


class Dask:
    def __init__(self, world):
        self.world, self.processes = world, []
        file = world.root / "scheduler.json"
        self.scheduler = self._start(["scheduler", "--port", "0", "--scheduler-file", file])
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def worker(self, name, threads=2, hidden=None):
        home = self.world.root / f"home of {name}"
        variables = {"NEXFORGE_HOME": str(home), "NEXFORGE_API_KEY": f"{KEY}-{name}"}
        around = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", hidden] if hidden else []
        return self._start(["worker", self.address, "--no-nanny", "--nthreads", str(threads)], variables, around)

    def _start(self, options, variables=None, around=()):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.world.root / f"dask-{len(self.processes)}.log").open("wb") as log:
            command = [*around, sys.executable, "-m", "dask", *options, *loopback]
            variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.world.root)} | (variables or {})
            self.processes.append(subprocess.Popen(command, cwd=self.world.root, env=variables, stderr=log))
        return self.processes[-1]


@pytest.fixture
def dask(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    world.commit_all()
    world.script(director=[directs], developer=[develops])
    cluster = Dask(world)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def keys_used(world):
    return Counter(request.headers["Authorization"].rpartition("-")[2] for request in world.model.requests)


def test_a_hundred_goals_finish_while_a_worker_is_killed(world, dask):
    to_remove, other = dask.worker("doomed", 4), dask.worker("other", 4)
    names = [f"g{number}" for number in range(100)]

    def kills_midway(request):
        if len(world.model.requests) > 200 and request.headers["Authorization"].endswith("doomed"):
            to_remove.kill()
        return develops(request)

    world.script(developer=[kills_midway])
    batch_file(world, *names)
    process = world.start(*words(world, "--scheduler", dask.address))
    out, err = process.communicate(timeout=400)
    ran = Ran(subprocess.CompletedProcess([], process.returncode, out.decode(), err.decode()))
    assert to_remove.poll() not in (None, 0) and min(keys_used(world).values()) > 20
    assert ran.code == 0 and sorted(report["goal"] for report in ran.reports) == sorted(names)
    assert all(receipt_of(world, name)["proof"] == "proved" and "{name}" in patch_of(world, name) for name in names)
    assert "begins again" in str(ran.events) and "Traceback" not in err.decode()
    sockets = [each for process in (dask.scheduler, other) for each in psutil.Process(process.pid).net_connections()]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_a_worker_needs_no_disk_in_common_and_a_shallow_checkout_travels_too(world, dask):
    need("sandbox")
    world.put("second", "")
    world.commit_all()
    world.git("clone", "-q", "--depth", "1", world.project.as_uri(), str(world.root / "here/shop"))
    dask.worker("far", hidden=world.root / "here")
    batch_file(world, {"project": "here/shop"})
    ran = run(world, "--scheduler", dask.address, "--out", str(world.root / "here/out"))
    assert ran.code == 0 and set(keys_used(world)) == {"far"} and ran.ended["shop"]["worker"]
    assert "{name}" in (world.root / "here/out/shop/changes.patch").read_text()


def test_a_worker_loses_its_profiler_only_on_the_python_where_that_can_freeze_it(world, dask):
    dask.worker("a")
    batch_file(world, "one")
    assert run(world, "--scheduler", dask.address).code == 0
    with Client(dask.address, set_as_default=False) as client:
        sampling = client.run(lambda dask_worker: dask_worker.periodic_callbacks["profile"].is_running())
    assert list(sampling.values()) == [sys.version_info >= (3, 12)]


def test_one_budget_covers_all_workers(world, dask):
    dask.worker("a", 1), dask.worker("b", 1)
    dear = {"usage": (1, 0, 1_000_000)}
    world.script([lambda r: replace(directs(r), **dear)], [lambda r: replace(develops(r), **dear)])
    batch_file(world, *"abcdefgh", budget_usd=8)
    ran = run(world, "--scheduler", dask.address)
    costs = [event["cost_usd"] for event in ran.events if event["type"] == "usage"]
    assert ran.code == 3 and ran.result["cost_usd"] == pytest.approx(sum(costs), abs=1e-4)
    assert 8 <= sum(costs) < 8 + 2 * max(costs) and len(costs) == len(world.model.requests)


@pytest.mark.parametrize("sent", ["SIGINT", "SIGKILL"])
def test_workers_pause_with_their_batch_and_go_on_where_they_stood(world, dask, sent):
    dask.worker("a", 1)
    world.script(developer=[stuck("one")])
    batch_file(world, "one")
    process = world.start(*words(world, "--scheduler", dask.address))
    eventually(lambda: len(requests_of(world, "one")) == 3)
    process.kill() if sent == "SIGKILL" else process.send_signal(signal.SIGINT)
    world.finish(process)
    eventually(lambda: list(world.root.glob("home of a/batches/*/clone/.nexforge/goal/receipt.json")), 60)
    assert sent == "SIGKILL" or "{name}" in patch_of(world, "one")
    dask.worker("b", 1)
    world.script(developer=[develops])
    assert run(world, "--scheduler", dask.address).code == 0 and keys_used(world) == {"a": 5}


def test_a_scheduler_that_dies_or_was_never_there_is_reported(world, dask):
    dask.worker("a")
    world.script(developer=[stuck("one")])
    batch_file(world, "one")
    process = world.start(*words(world, "--scheduler", dask.address))
    eventually(lambda: len(requests_of(world, "one")) == 3)
    dask.scheduler.kill()
    assert "cluster could not run it" in Ran(world.finish(process)).ended["one"]["reason"]
    with closed_port() as port:
        done = world.nf(*words(world, "--scheduler", f"127.0.0.1:{port}"))
    for each in (done, world.nf(*words(world, "--scheduler", "nonsense://127.0.0.1"))):
        assert each.returncode == 2 and "No Dask scheduler" in each.stderr and each.stderr.count("\n") == 1
