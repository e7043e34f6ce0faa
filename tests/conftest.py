import contextlib
import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from nexforge.base.wording import use_language
from tests.scripted_model import ScriptedModel
from tests.world import DEVELOPER, DIRECTOR, KEY, World, skipped_on_windows

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than there are cores, since a test often waits for a process or a timer."""
    return os.cpu_count() + 2


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all the modules and tests again
    gc.set_threshold(50_000)  # Python's 700 has a tenth of the tests' time go to collections


def pytest_collection_modifyitems(items):
    if sys.platform == "win32":
        for reason, starts in skipped_on_windows().items():
            for item in (item for item in items if item.nodeid.removeprefix("tests/").startswith(tuple(starts))):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def posix_shell(monkeypatch):
    """The tests' commands are written for one. Those of Windows' own shells choose theirs."""
    if sys.platform == "win32":
        monkeypatch.setenv("NEXFORGE_SHELL", os.getenv("TESTS_SHELL", "bash"))


@pytest.fixture(autouse=True)
def roomy_pipes(monkeypatch):
    """A test reads a program's output only at its end. Windows' pipes hold 4 KB, where those of Linux hold 64."""
    if sys.platform == "win32":
        create = subprocess._winapi.CreatePipe
        monkeypatch.setattr(subprocess._winapi, "CreatePipe", lambda attributes, _size: create(attributes, 1 << 16))


@pytest.fixture(autouse=True)
def english():
    use_language("en")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all the workers of a run."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if os.getenv("PYTEST_XDIST_WORKER") else own


@pytest.fixture
def world(tmp_path, shared_folder, monkeypatch, posix_shell):
    for name in set(os.environ) - {"NEXFORGE_SHELL"}:
        if name.startswith(("NEXFORGE_", "GIT_", "LC_", "XDG_", "NO_COLOR", "PYTHONUTF8")) or name.upper().endswith(
            ("_KEY", "_PROXY")
        ):
            monkeypatch.delenv(name)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)  # reading them triples the time of each start of Node
    with ScriptedModel() as model:
        world = World(tmp_path.resolve(), model)
        variables = {
            "HOME": str(world.root),
            "USERPROFILE": str(world.root),
            "LANG": "C.UTF-8",
            # So `python` has pytest, and is no version manager's slow stand-in.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "NEXFORGE_HOME": str(world.home),
            "NEXFORGE_BASE_URL": model.url,
            "NEXFORGE_API_KEY": KEY,
            "NEXFORGE_MODEL": DEVELOPER,
            "NEXFORGE_BROWSER": "off",  # as without the extra
            "NEXFORGE_DIRECTOR_MODEL": DIRECTOR,
            # The set-up screen looks for local servers here, rather than on their usual ports.
            "OLLAMA_HOST": model.url,
            "LLAMA_ARG_PORT": model.url.rpartition(":")[2],
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "-p no:unraisableexception",  # it collects garbage five times at each exit
            "RUSTUP_HOME": os.getenv("RUSTUP_HOME") or str(Path.home() / ".rustup"),
            "GOCACHE": str(shared_folder / "go-build"),
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for short runs
            "GRADLE_USER_HOME": str(world.root / ".gradle"),  # Java does not go by HOME
            "GOPROXY": "off",
            "CARGO_NET_OFFLINE": "true",
            "npm_config_update_notifier": "false",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(world.project)
        yield world
        world.close()
    assert not model.faults, "a real provider would have refused a request"


@pytest.fixture(scope="session")
def has_symlinks(tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "link"
    with contextlib.suppress(OSError):
        link.symlink_to("target")
    return link.is_symlink()


@pytest.fixture(autouse=True)
def skip_at_the_first_symlink(has_symlinks, tmp_path, monkeypatch):
    if not has_symlinks:
        monkeypatch.setattr(os, "symlink", lambda *_, **__: pytest.skip("Wine makes no symbolic links"))
