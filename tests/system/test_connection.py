import pytest

from nexforge.system.connection import connect, proxy_for
from tests.loopback import serving
from tests.providers.servers import send
from tests.world import REPORT

PROXY = "http://proxy.invalid:7890"


async def test_the_proxy_variables_are_used(world, monkeypatch):
    world.script(developer=[REPORT])
    with serving(lambda _: (400, {}, "seen by the proxy")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert (await send(world)).text == REPORT.text, "loopback goes direct"
        monkeypatch.setenv("NEXFORGE_BASE_URL", "http://model.invalid/v1")
        assert "seen by the proxy" in (await send(world)).cause
    assert [each.path for each in proxy.asked] == ["http://model.invalid/v1/chat/completions"]


@pytest.mark.parametrize(
    ("exported", "used"),
    [
        ("socks://proxy.invalid:7890/", "socks5://proxy.invalid:7890/"),
        ("SOCKS5H://proxy.invalid:1", "socks5h://proxy.invalid:1"),
        ("proxy.invalid:7890", PROXY),
    ],
)
async def test_a_proxy_is_understood_as_desktops_export_it(world, monkeypatch, exported, used):
    monkeypatch.setenv("all_proxy", exported)
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.0/8,::1,[::1],fe80::/10,<local>,*.lan")
    assert proxy_for("https://model.invalid").lower() == used
    await connect("https://model.invalid", 1).aclose()


@pytest.mark.parametrize(
    ("entries", "url", "is_direct"),
    [
        ("::1", "https://[::1]:8443", True),
        ("[::1]:8443", "https://[::1]:8443", True),
        ("[::1]:1", "https://[::1]:8443", False),
        ("a.invalid, fd00::/8", "https://[fd12::3]", True),
        ("192.0.2.0/24;b.invalid", "https://192.0.2.7", True),
        ("*.lab.invalid", "https://gpu.LAB.invalid", True),
        ("lab.invalid:443", "https://lab.invalid", True),
        ("lab.invalid", "https://mylab.invalid", False),
        ("localhost,*", "https://model.invalid", True),
    ],
)
def test_no_proxy_takes_domains_addresses_and_networks(world, monkeypatch, entries, url, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", entries)
    assert proxy_for(url) == (None if is_direct else PROXY)
