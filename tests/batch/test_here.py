import os
import shlex
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pexpect
import pyte
import pytest

from tests.batch.team import Ran, batch_file, develops, directs, patch_of, receipt_of, requests_of, run, words
from tests.parts import need
from tests.scripted_model import hang, say
from tests.world import CHECK, FIX, GO_ON, KEY, PYTEST, REPORT, RIGHT, WRONG, eventually, shell

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def team(world):
    world.commit_all()
    world.script(director=[directs], developer=[develops])


def everything_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def stuck(name):
    """Its developer has made the fix, and then gets no reply."""
    return lambda request: hang() if f"<{name}>" in request.text and develops(request) is REPORT else develops(request)


def test_each_goal_ends_as_a_patch_with_its_receipt_and_the_checkout_is_untouched(world):
    world.put("notes.txt", "not committed")
    before = everything_in(world.project)
    batch_file(world, "one", {"name": "二", "checks": [PYTEST]})
    ran = run(world)
    assert ran.code == 0 and ran.statuses == {"one": "achieved", "二": "achieved"}
    assert everything_in(world.project) == before and not list(world.home.glob("batches/*"))
    assert ran.result["cost_usd"] == pytest.approx(sum(each["cost_usd"] for each in ran.reports), abs=1e-5)
    assert all("goal" in event for event in ran.events[:-1]) and "uncommitted" in str(ran.events)
    assert receipt_of(world, "二")["proof"] == "proved" and (world.root / "out/二/rounds/001.md").exists()
    world.git("apply", str(world.root / "out/二/changes.patch"))
    assert world.git("status", "--short") == " M greeting.py\n?? notes.txt\n" and world.read("greeting.py") == RIGHT


def test_the_patch_has_every_kind_of_change_and_no_by_products(world):
    world.put("old.txt", "old")
    world.commit_all()
    work = "git -c user.name=a -c user.email=a commit -qam x; rm old.txt; printf '\\0\\1' > '图 1.bin'; chmod +x *.bin"
    world.script(developer=[FIX, shell(f"{work}; ln -s greeting.py link; git remote > remotes"), REPORT])
    batch_file(world, {"name": "one", "checks": [f"touch litter; {CHECK}"]})
    assert run(world).code == 0
    world.git("apply", str(world.root / "out/one/changes.patch"))
    assert world.read("greeting.py") == RIGHT and not world.has("old.txt") and not world.has("litter")
    assert world.read("图 1.bin") == "\0\1" and os.access("图 1.bin", os.X_OK) and Path("link").is_symlink()
    assert world.read("remotes") == ""


def test_work_that_no_patch_can_hold_keeps_its_clone(world):
    world.script(developer=[FIX, shell("git init -q inner; echo work > inner/file"), REPORT])
    batch_file(world, "one")
    ended = run(world).ended["one"]
    assert ended["left_out"] == ["inner/file"] and Path(ended["clone"], "inner/file").exists()


def test_a_patch_that_fails_without_what_it_cannot_hold_is_not_achieved(world):
    world.script(developer=[shell("git init -q inner; echo work > inner/file; echo 1 > notes.md"), REPORT])
    batch_file(world, {"name": "one", "checks": ["test -f inner/file"]})
    ran = run(world)
    assert ran.code and (ran.ended["one"]["status"], ran.ended["one"]["proof"]) == ("failed", "none")
    assert (receipt_of(world, "one")["status"], receipt_of(world, "one")["proof"]) == ("failed", "none")


def test_a_project_may_be_a_url_at_a_ref_a_part_of_a_repository_or_a_plain_folder(world):
    world.git("checkout", "-qb", "next")
    world.put("part/greeting.py", WRONG)
    world.commit_all()
    world.git("update-ref", "refs/pull/1/head", "HEAD")
    world.git("branch", "other", "HEAD~")
    (world.root / "plain").mkdir()
    (world.root / "plain/greeting.py").write_text(WRONG)
    first, second = world.git("rev-parse", "other", "next").split()
    url = f"file://{world.project.as_posix()}"
    refs = {"branch": "other", "commit": first[:8], "pull": "refs/pull/1/head"}
    goals = [{"name": name, "project": url, "ref": ref} for name, ref in refs.items()]
    batch_file(world, *goals, {"project": "a project/part"}, {"project": "plain"})
    ran = run(world)
    assert ran.code == 0, ran.reports
    assert [ran.ended[name]["base"] for name in (*refs, "part")] == [first, first, second, second]
    assert "b/part/greeting.py" in patch_of(world, "part") and "b/greeting.py" in patch_of(world, "plain")
    assert [file.name for file in (world.root / "plain").iterdir()] == ["greeting.py"]


def test_one_goals_failure_touches_no_other(world):
    world.script(director=[lambda r: say("GOAL_BLOCKED: ask Ada") if "<blocked>" in r.text else directs(r)])
    broken = [{"name": "gone", "project": "nowhere"}, {"name": "ref", "ref": "--upload-pack=x"}]
    broken += [{"name": "url", "project": "file:///nowhere.git"}, {"name": "agent", "developer": "no-such-agent"}]
    batch_file(world, *broken, "blocked", {"name": "red", "checks": ["false"], "max_rounds": 1}, "good")
    ran = run(world, "--jobs", "2")
    failed = dict.fromkeys(("gone", "ref", "url", "agent"), "failed")
    assert ran.code == 1 and ran.statuses == failed | {"blocked": "blocked", "red": "limit", "good": "achieved"}
    assert {name: receipt_of(world, name)["status"] for name in ran.statuses} == ran.statuses
    assert "nowhere" in ran.ended["gone"]["reason"] and patch_of(world, "gone") == "" and patch_of(world, "red")
    assert receipt_of(world, "gone")["checks"][0]["command"] == CHECK
    assert "raise its max_rounds" in receipt_of(world, "red")["reason"]
    assert "nf goal" not in (world.root / "out/good/receipt.md").read_text()


def test_a_cost_that_an_outside_developer_keeps_to_itself_is_marked_in_every_run(world):
    file = batch_file(
        world, {"name": "one", "developer": shlex.join(["sh", "-c", "sed -i s/Hello/Hello,\\ / *.py; pwd"])}
    )
    first, second = (world.nf("batch", file, "--yes") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0) and "outside the budget" in first.stderr
    assert first.stdout.count("+?") == second.stdout.count("+?") == 2


def test_a_goal_cannot_see_anothers_clone_or_the_keys(world):
    need("sandbox")
    (world.home / "auth.toml").write_text(f'[keys]\nqwen = "{KEY}"\n')
    batch_file(world, {"name": "kept", "checks": ["false"], "max_rounds": 1})
    run(world)
    world.script(developer=[FIX, shell("ls ../.. | wc -l; ls -A ../../..; echo x > ../beside"), REPORT])
    batch_file(world, "one")
    assert run(world).code == 0
    assert "1\nbatches\n" in world.to_developer[-1].news and "Read-only" in world.to_developer[-1].news


def test_jobs_run_side_by_side_and_no_more_than_asked(world):
    gate = threading.Event()
    world.script(director=[lambda request: replace(directs(request), gate=gate)])
    batch_file(world, *"abcde")
    process = world.start(*words(world, "--jobs", "3"))
    eventually(lambda: len(world.model.requests) == 3)
    assert "Another `nf batch`" in world.nf(*words(world)).stderr and len(world.model.requests) == 3
    gate.set()
    assert Ran(world.finish(process)).code == 0


def test_one_budget_covers_the_batch_and_all_its_runs(world):
    world.configure(models={"pricing": {name: {"input_cache_miss": 0, "output": 1} for name in ("flash", "pro")}})
    dollar = {"usage": (1, 0, 1_000_000)}
    world.script([lambda r: replace(directs(r), **dollar)], [lambda r: replace(develops(r), **dollar)])
    batch_file(world, "a", "b", "c", budget_usd=5.5)
    ran = run(world, "--jobs", "1")
    assert (ran.code, ran.result["cost_usd"]) == (3, 6) and list(ran.statuses.values()) == [
        "achieved",
        "limit",
        "limit",
    ]
    assert run(world).code == 3 and len(world.model.requests) == 6
    batch_file(world, "a", "b", "c", budget_usd=12)
    ran = run(world)
    assert (ran.code, ran.result["cost_usd"], len(world.model.requests)) == (0, 12, 12)


def test_the_batchs_budget_is_a_token_limit_for_a_model_with_no_price(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_MODEL", "mystery")
    world.script([directs])
    world.model.script("mystery", lambda request: replace(develops(request), usage=(75_000, 0, 0)))
    batch_file(world, "a", "b", "c", budget_usd=1)
    assert list(run(world, "--jobs", "1").statuses.values()) == ["achieved", "limit", "limit"]
    asked = len(world.model.requests)
    assert run(world).code == 3 and len(world.model.requests) == asked


@pytest.mark.parametrize("sent", ["SIGINT", "SIGKILL"])
def test_another_run_skips_what_is_finished_and_resumes_the_rest(world, sent):
    world.script(developer=[stuck("b")])
    batch_file(world, "a", "b", "c")
    process = world.start(*words(world, "--jobs", "1"))
    eventually(lambda: len(requests_of(world, "b")) == 3)
    process.kill() if sent == "SIGKILL" else process.send_signal(signal.SIGINT)
    done = world.finish(process)
    if sent == "SIGINT":
        assert done.returncode == 130 and list(Ran(done).statuses.values()) == ["achieved", "paused", "paused"]
        assert receipt_of(world, "b")["status"] == "paused" and "Hello, {name}" in patch_of(world, "b")
    world.script(developer=[develops])
    ran = run(world)
    assert ran.code == 0 and [ran.ended[name]["skipped"] for name in "abc"] == [True, False, False]
    assert [len(requests_of(world, name)) for name in "abc"] == [4, 5, 4]


def test_a_higher_limit_goes_on_and_another_task_begins_again_beside_the_old_result(world):
    world.script(director=[lambda r: GO_ON if len(world.to_director) == 2 else directs(r)])
    batch_file(world, {"name": "one", "max_rounds": 1})
    assert "max_rounds" in run(world).ended["one"]["reason"] and run(world).ended["one"]["skipped"]
    batch_file(world, {"name": "one", "max_rounds": 2})
    second = run(world).ended["one"]
    assert (second["status"], second["rounds"]) == ("achieved", 2)
    batch_file(world, {"name": "one", "checks": [CHECK, "true"]})
    third = run(world).ended["one"]
    assert third["rounds"] == 1 and third["cost_usd"] > second["cost_usd"]
    assert "Hello, {name}" in (world.root / "out/one/earlier-1/changes.patch").read_text()


def test_a_clones_own_settings_run_nothing(world):
    world.put(
        ".nexforge/config.toml", f'[goal]\non_finish = "touch {world.root.as_posix()}/owned"\n[ui]\nlang = "zh"\n'
    )
    world.put(".nexforge/goal/journal.jsonl", "a stranger's")
    world.commit_all()
    batch_file(world, "one")
    os.chdir(world.root)
    ran = run(world)
    assert ran.code == 0 and "need trust" in str(ran.events) and not (world.root / "owned").exists()
    assert ".nexforge" not in patch_of(world, "one")


def test_nothing_starts_without_a_yes_a_key_or_a_folder_of_its_own(world, monkeypatch):
    file = batch_file(world, "a project")
    assert "--yes" in world.nf_in_process("batch", file).stderr and not (world.root / "jobs-results").exists()
    assert "other things" in world.nf_in_process("batch", file, "--yes", "--out", str(world.root)).stderr
    assert "--jobs" in world.nf_in_process("batch", file, "--yes", "--jobs", "0").stderr
    monkeypatch.delenv("NEXFORGE_API_KEY")
    assert world.nf_in_process("batch", file, "--yes").returncode == 2 and not world.model.requests


@pytest.mark.parametrize(
    ("content", "told"), [("{", "damaged"), ('{"version": 2}', "newer"), ('{"job_id": ".."}', "job")]
)
def test_a_standing_that_cannot_be_read_is_reported_and_kept(world, content, told):
    batch_file(world, "one")
    (world.root / "out/one").mkdir(parents=True)
    (world.root / "out/one/batch.json").write_text(content)
    done = world.nf_in_process(*words(world))
    assert done.returncode == 2 and told in done.stderr and (world.root / "out/one/batch.json").read_text() == content


def test_a_terminal_gets_the_terms_and_then_a_live_table_that_fits(world):
    world.script(developer=[stuck("g1")])
    file = batch_file(world, *({"name": f"g{n}", "text": f"<g{min(n, 2)}>"} for n in range(40)))
    screen = pyte.Screen(80, 24)
    child, stream = (
        pexpect.spawn(sys.executable, ["-P", "-m", "nexforge", "batch", file, "-j", "1"]),
        pyte.Stream(screen),
    )

    def shows(*texts):
        stream.feed(child.read_nonblocking(65536, 30).decode(errors="replace"))
        return all(any(text in " ".join(line.split()) for line in screen.display) for text in texts)

    try:
        eventually(lambda: shows(f"$ {CHECK}", "Goals to run: 40", "[y/N]"))
        child.sendline("y")
        eventually(lambda: shows("goal state round checks cost", "g1 developing 1/3 0/1 $0.0", "Achieved: 1 of 40"))
        child.sendintr()
        eventually(lambda: shows("You paused the batch", "The same command"))
    finally:
        child.close(force=True)


def test_a_patch_has_new_files_that_git_ignores_and_no_snapshot_store_is_left(world):
    world.put(".gitignore", "lib/\n*.log\n")
    world.commit_all()
    world.script(developer=[shell("mkdir lib; echo x > lib/new.py; echo x > run.log"), FIX, REPORT])
    batch_file(world, "one")
    assert run(world).code == 0 and not list(world.home.glob("snapshots/*"))
    assert "b/lib/new.py" in patch_of(world, "one") and "run.log" not in patch_of(world, "one")
