"""Against a real sshd on loopback, with its own keys and configuration."""

import getpass
import os
import shutil
import ssl
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from nexforge.agent.toolbox import Proposal
from tests.loopback import closed_port, free_port, is_open, serving
from tests.parts import need
from tests.scripted_model import call
from tests.world import WRONG, eventually

# The test machine's services are not the tests' to restart.
SYSTEMCTL = '#!/bin/sh\necho "$*" >>"$(dirname "$0")/asked"\ncase $1 in status|is-active) echo inactive; exit 3; esac\n'


@pytest.fixture
def remote(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    for program in ("sshd", "ssh", "scp"):
        need(program)
    folder, port = world.root / "remote", free_port()
    world.put(folder / "systemctl", SYSTEMCTL).chmod(0o755)
    world.put(folder / "sudo", '#!/bin/sh\nshift; exec "$@"\n').chmod(0o755)
    for name in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    settings = f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
    settings += "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPidFile none\nSubsystem sftp internal-sftp\n"
    world.put(folder / "sshd_config", f"{settings}SetEnv PATH={folder}:/usr/bin:/bin HOME={folder}\n")
    known = world.put(folder / "known_hosts", f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    # ssh finds its configuration by the account and not by HOME, so each program gets the test's.
    config = world.put(folder / "ssh_config", f"UserKnownHostsFile {known}\nIdentityAgent none\n")
    for program in ("ssh", "scp"):
        world.put(world.root / "bin" / program, f'#!/bin/sh\nexec {shutil.which(program)} -F {config} "$@"\n').chmod(
            0o755
        )
    monkeypatch.setenv("PATH", f"{world.root}/bin:{os.environ['PATH']}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    world.configure(ui={"ops_mode": True})
    with subprocess.Popen([shutil.which("sshd"), "-D", "-f", folder / "sshd_config"]) as sshd:
        try:
            eventually(lambda: is_open(port))
            login = {"host": f"{getpass.getuser()}@127.0.0.1:{port}", "key_path": str(folder / "user")}
            yield SimpleNamespace(folder=folder, login=login, known_hosts=known)
        finally:
            sshd.terminate()


@pytest.mark.slow
async def test_a_command_runs_there_after_approval_and_its_failure_is_told(world, remote):
    steps = [call("run_remote", command=command, **remote.login) for command in ("echo 你好 $SSH_CLIENT", "exit 7")]
    async with world.chat("review") as chat:
        hello, failed = await world.told(chat, *steps)
    assert (
        "你好 127.0.0.1" in hello and "Exit code 7" in failed and remote.login["host"] in world.seen(Proposal)[0].detail
    )


@pytest.mark.slow
async def test_a_file_goes_there_and_back(world, remote):
    there = str(remote.folder / "问候 1.py")
    async with world.chat() as chat:
        await world.told(
            chat,
            call("transfer_file", source="greeting.py", destination=there, direction="upload", **remote.login),
            call("transfer_file", source=there, destination="back/a.py", direction="download", **remote.login),
        )
    assert Path(there).read_text() == world.read("back/a.py") == WRONG


@pytest.mark.slow
async def test_services_are_managed_and_health_is_reported(world, remote):
    with serving(lambda _: (200, {}, "fine")) as site, closed_port() as dead:
        async with world.chat() as chat:
            _, status, health, down = await world.told(
                chat,
                call("service_manage", service="web", action="restart", **remote.login),
                call("service_manage", service="web", action="status", **remote.login),
                call("health_check", domain=site.url, services="web, db", **remote.login),
                call("health_check", domain=f"http://127.0.0.1:{dead}"),
            )
    assert (remote.folder / "asked").read_text().startswith("restart web\nstatus web") and status.endswith("inactive")
    assert "HTTP 200" in health and "db: inactive" in health and "DOWN" in down


async def test_a_health_check_reads_the_certificate_and_an_untrusted_one_is_down(world, monkeypatch):
    need("openssl")
    certificate, key = world.root / "certificate.pem", world.root / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    world.configure(ui={"ops_mode": True})
    with serving(lambda _: (200, {"Content-Length": "2"}, "ok"), tls) as site:
        async with world.chat() as chat:
            [untrusted] = await world.told(chat, call("health_check", domain=site.url))
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            [trusted] = await world.told(chat, call("health_check", domain=site.url))
    assert "DOWN" in untrusted and "CERTIFICATE_VERIFY_FAILED" in untrusted and "valid for 29 more days" in trusted


async def test_a_wrong_key_and_an_unknown_host_fail_with_advice_and_never_prompt(world, remote):
    async with world.chat() as chat:
        stranger = remote.login | {"key_path": str(remote.folder / "stranger")}
        [denied] = await world.told(chat, call("run_remote", command="true", **stranger))
        remote.known_hosts.write_text("")
        [unknown] = await world.told(chat, call("run_remote", command="true", **remote.login))
    assert "It needs a key" in denied and "fingerprint" in unknown


async def test_no_argument_becomes_an_option_or_a_command(world, remote):
    trap = remote.folder / "trap"
    async with world.chat() as chat:
        told = await world.told(
            chat,
            call("run_remote", host=f"-oProxyCommand=touch {trap}", command="true"),
            call("service_manage", service=f"a; touch {trap}", action="stop", **remote.login),
            call("transfer_file", source=f"$(touch {trap})", destination="a", direction="download", **remote.login),
            call("transfer_file", source="../remote/user", destination="a", direction="upload", **remote.login),
        )
    assert all(each.startswith("Error") for each in told) and not trap.exists()


@pytest.mark.parametrize(("settings", "mode"), [({}, "auto"), ({"ops_mode": True}, "safe")])
async def test_the_tools_exist_only_in_ops_mode_and_never_in_safe_mode(world, settings, mode):
    world.configure(ui=settings)
    async with world.chat(mode) as chat:
        assert "no tool named" in (await world.told(chat, call("run_remote", host="", command="true")))[0]
