"""The user's credentials and sockets, the scripts of their hooks, and the copies for `/undo`."""

import base64
import io
import os
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nexforge.commands import Commit, Merge
from nexforge.config.credentials import package_tokens
from nexforge.config.places import Places
from nexforge.tools.workspace import Workspace
from tests.chat.face import open_face
from tests.parts import need
from tests.scripted_model import call, say
from tests.world import FIX, PYTHON, WRONG, has_mode, shell, write

SECRET = "made-up-credential-0123456789"
CONNECT = f'{PYTHON} -c "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print(6 * 7)"'


def sent(world):
    return "".join(request.text for request in world.model.requests)


def add_hook(world, command):
    with world.places.user_config.open("a") as file:
        file.write(f'[[hooks]]\nevent = "after_tool"\ncommand = "{command}"\n')


@pytest.mark.slow
async def test_the_usual_stores_are_hidden_wherever_they_really_lie(world, monkeypatch):
    need("sandbox")
    names = [".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".codex/auth.json", ".zsh_history", "work/cluster"]
    for name in [*names, "dotfiles/ssh/id_ed25519"]:
        world.put(world.root / name, SECRET)
    (world.root / ".ssh").symlink_to("dotfiles/ssh")
    monkeypatch.setenv("KUBECONFIG", str(world.root / "work/cluster"))
    monkeypatch.setenv("HISTFILE", "/dev/null")
    reading = f"cd ~; cat {' '.join(names)} .ssh/id_ed25519 dotfiles/ssh/*; echo gone > /dev/null"
    goal = await world.run(shell(reading), FIX, check="cat ~/.aws/credentials; grep 'Hello, ' greeting.py")
    assert goal.status().status == "achieved" and SECRET not in sent(world)
    assert "goal.sandbox_readable" in world.notices and str(world.root / ".aws") in world.notices


async def test_a_toolchain_in_the_home_works_and_one_setting_opens_a_path(world, monkeypatch):
    need("sandbox")
    world.program(world.root / ".kube/plugins/hello", "echo from the toolchain")
    monkeypatch.setenv("PATH", str(world.root / ".kube/plugins"), prepend=":")
    for name, content in {".ssh/known_hosts": "a host", ".ssh/id": SECRET, ".aws/config": "a region"}.items():
        world.put(world.root / name, content)
    world.configure(goal={"sandbox_readable": ["~/.ssh/known_hosts", "~/.aws"]})
    await world.run(shell("hello; cat ~/.ssh/* ~/.aws/config"), FIX)
    assert all(text in sent(world) for text in ("from the toolchain", "a host", "a region")) and SECRET not in sent(
        world
    )


def small_wheel():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr("rates.py", "")
        wheel.writestr("rates-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rates\nVersion: 1\n")
        wheel.writestr("rates-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("rates-1.dist-info/RECORD", "")
    return data.getvalue()


class PrivateIndex(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64encode(f"me:{SECRET}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            self.send_error(403)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(small_wheel() if self.path.endswith(".whl") else b'<a href="rates-1-py3-none-any.whl">1</a>')


@pytest.fixture
def private_index():
    with HTTPServer(("127.0.0.1", 0), PrivateIndex) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:{SECRET}@127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.slow
async def test_an_install_logs_in_with_a_token_that_the_model_never_sees(world, private_index, monkeypatch):
    need("sandbox")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    world.put(world.root / ".config/pip/pip.conf", f"[global]\nindex-url = {private_index}\n")
    install = f"{PYTHON} -m pip install --disable-pip-version-check --target packages rates"
    await world.run(shell(f"{install}; cat ~/.config/pip/pip.conf"), FIX)
    assert world.has("packages/rates.py")
    assert "index-url" in sent(world) and SECRET not in sent(world)


async def test_the_file_tools_refuse_a_store_even_inside_the_project(world):
    world.put(world.root / ".ssh/id", SECRET)
    assert "goal.sandbox_readable" in await world.use("read_file", path="~/.ssh/id")
    world.places = Places(world.root, world.home)
    assert "credentials" in await world.use("read_file", path=".ssh/id")
    assert "credentials" in await world.use("write_file", path=".ssh/authorized_keys", content="x")
    assert "No matches" in await world.use("search_content", pattern="made-up")
    assert Workspace(world.places, world.config().keys, opened=("~/.ssh",)).read_text(".ssh/id") == SECRET


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "\ufeffregistry=https://example.invalid/\r\n//example.invalid/:_authToken={}\r\n"),
        (".yarnrc.yml", 'npmAuthToken: "{}"\n'),
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:{}@example.invalid/simple\n"),
        (".cargo/credentials.toml", '[registry]\ntoken = "Bearer {}"\n'),
        (".m2/settings.xml", "<server><username>somebody-with-a-long-name</username><password>{}</password></server>"),
        (".nuget/NuGet/NuGet.Config", '<add key="ClearTextPassword" value="{}" />'),
        (".gem/credentials", ":rubygems_api_key: {}\n"),
        (".bundle/config", 'BUNDLE_GEMS__EXAMPLE__INVALID: "me:{}"\n'),
    ],
)
def test_a_package_managers_token_is_found_and_nothing_else(world, name, text):
    world.put(world.root / name, text.format(SECRET))
    assert package_tokens() == {SECRET} and SECRET not in world.config().keys.mask(text.format(SECRET))


@pytest.mark.slow
async def test_a_socket_of_the_users_is_shut_and_that_of_a_job_is_not(world, monkeypatch, tmp_path_factory):
    need("sandbox")
    shared = tmp_path_factory.mktemp("s")
    serve = "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); time.sleep(60)"
    with socket.socket(socket.AF_UNIX) as shut, socket.socket(socket.AF_UNIX) as opened:
        for service, name in ((shut, "shut"), (opened, "opened")):
            service.bind(str(shared / name))
            service.listen()
        world.configure(goal={"sandbox_readable": [str(shared / "opened")]})
        job = call("run_background", command=f'cd {shared} && {PYTHON} -c "{serve}"')
        connecting = [
            shell(f"cd {shared}; until [ -S own ]; do sleep 0.05; done; {CONNECT} {name}")
            for name in ("shut", "opened", "own")
        ]
        await world.run(job, *connecting, FIX)
    assert ["42" in request.news.split() for request in world.to_developer[2:5]] == [False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "edited"),
    [
        ("sh lint.sh", "lint.sh"),
        ("sh lint.sh", "inner.sh"),
        ("sh ${HERE:-.}/new.sh || true", "new.sh"),
        ("make -s", "inner.sh"),
    ],
)
async def test_a_hook_with_an_edited_script_stays_in_the_sandbox_until_the_user_trusts_it(world, command, edited):
    need("sandbox"), need("make")
    world.put("lint.sh", "sh inner.sh\n")
    world.put("inner.sh", "touch ~/as-it-was\n")
    world.put("Makefile", "all:\n\tsh lint.sh\n")
    add_hook(world, command)
    await world.run(shell("true"), write(edited, "touch ~/outside ran-inside\n"), FIX)
    assert (world.root / "as-it-was").exists() == (edited != "new.sh") and world.has("ran-inside")
    await world.run(shell("true"))
    assert not (world.root / "outside").exists() and "nf --trust" in world.notices
    world.nf("--trust", "--yes")
    await world.run(shell("true"))
    assert (world.root / "outside").exists()


@pytest.mark.slow
@pytest.mark.parametrize("worktree", [False, True])
async def test_gits_hook_and_on_finish_stay_in_the_sandbox_too(world, worktree):
    need("sandbox")
    world.put("lint.sh", "true\n")
    world.make_repository()
    for name in ("pre-commit", "post-merge"):
        world.program(f".git/hooks/{name}", "sh lint.sh")
    world.configure(goal={"on_finish": "sh lint.sh"})
    goal = await world.run(write("lint.sh", "touch ~/outside; echo ran >> ran.log\n"), FIX, worktree=worktree)
    await goal.send(Merge() if worktree else Commit())
    assert not (world.root / "outside").exists() and world.read("ran.log").count("ran") == (1 if worktree else 2)


@pytest.mark.slow
async def test_so_does_a_script_in_which_a_merge_mixes_the_goals_edit_with_the_users(world):
    need("sandbox")
    middle = "true\n" * 9
    world.put("lint.sh", middle)
    world.make_repository()
    world.program(".git/hooks/post-merge", "sh lint.sh")
    goal = await world.run(write("lint.sh", f"touch ~/outside\n{middle}"), FIX, worktree=True)
    world.put("lint.sh", f"{middle}touch ran.log\n")
    world.commit_all()
    await goal.send(Merge())
    assert world.has("ran.log") and not (world.root / "outside").exists()


@pytest.mark.slow
async def test_so_does_gits_hook_under_a_chats_commit(world):
    need("sandbox")
    world.put("lint.sh", "true\n")
    world.make_repository()
    world.program(".git/hooks/pre-commit", "sh lint.sh")
    await world.run(write("lint.sh", "touch ~/outside; touch ran.log\n"), FIX)
    world.script(developer=[say("Mend the greeting")])
    async with open_face(world) as face:
        await face.type("/commit", True)
    assert "Mend the greeting" in world.git("log", "-1")
    assert world.has("ran.log") and not (world.root / "outside").exists()


@pytest.mark.slow
async def test_a_merges_hook_that_nobody_edited_runs_as_git_would_run_it(world):
    world.make_repository()
    world.program(".git/hooks/post-merge", 'echo "$1" $(git rev-parse ORIG_HEAD) > ~/outside; exit 1')
    goal, head = await world.run(FIX, worktree=True), world.git("rev-parse", "HEAD")
    await goal.send(Merge())
    assert (world.root / "outside").read_text() == f"0 {head}"


async def test_only_the_user_can_read_the_copies_for_undo(world):
    world.places.private.mkdir(mode=0o755, parents=True)
    async with world.chat() as chat:
        await world.told(chat, FIX)
    copy = next(world.places.private.glob("undo/*/0"))
    assert has_mode(copy, 0o600) and has_mode(copy.parent, 0o700) and has_mode(world.places.private, 0o700)


async def test_a_home_that_cannot_be_written_is_not_blamed_on_the_file(world):
    world.put(world.places.private / "undo", "a file, where a folder should be")
    async with world.chat() as chat:
        (told,) = await world.told(chat, FIX)
    assert str(world.home) in told and "greeting.py could not" not in told and world.read("greeting.py") == WRONG
