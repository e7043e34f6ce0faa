import json

import pytest

from nexforge.agent.toolbox import Proposal
from nexforge.tools.addresses import scope_of
from tests.loopback import closed_port, serving
from tests.scripted_model import call

PAGE = """<title>手册</title><style>p {}</style><nav>Menu</nav><script>track()</script>
<main><h1>安装</h1><p>Run <code>a_b</code> &amp; read <a href="/more">more</a>.</p><pre>x  = 1</pre></main>"""
HIT = {"url": "https://example.invalid/a", "title": "A", "name": "A"}
HIT |= dict.fromkeys(("content", "description", "snippet"), "about <strong>tea</strong>")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/html; charset=utf-8", PAGE.encode()),
        ("text/html; charset=GBK", PAGE.encode("gbk")),
        ("text/html", f'<meta charset="gbk">{PAGE}'.encode("gbk")),
    ],
)
async def test_a_page_becomes_clean_text_in_any_encoding(world, kind, body):
    with serving(lambda _: (200, {"Content-Type": kind}, body)) as site:
        told = await world.use("web_fetch", url=site.url)
    assert told == f"手册 ({site.url})\n\n# 安装\n\nRun `a_b` & read [more](/more).\n\n```\nx  = 1\n```"
    assert "Authorization" not in site.asked[0].headers


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, {}, "gone"), "HTTP 404. gone"),
        ((200, {"Content-Type": "application/pdf"}, "%PDF"), "not text"),
        ((302, {"Location": "/again"}, ""), "More than 10 redirects"),
        ((302, {"Location": "file:///no-such-file"}, ""), "Only http and https"),
    ],
)
async def test_what_is_no_page_is_named(world, answer, cause):
    with serving(lambda _: answer) as site:
        assert cause in await world.use("web_fetch", url=site.url)


async def test_a_dead_server_is_an_error_for_the_model(world):
    with closed_port() as port:
        assert "could not be fetched" in await world.use("web_fetch", url=f"http://127.0.0.1:{port}")


@pytest.mark.parametrize(("answer", "requests"), [("yes", 1), ("no", 0)])
async def test_each_private_origin_is_asked_for_also_after_a_redirect(world, answer, requests):
    with serving(lambda _: (200, {}, "inner")) as inner, serving(lambda _: (302, {"Location": inner.url}, "")) as outer:
        async with world.chat("review", answer) as chat:
            await world.told(chat, call("web_fetch", url=outer.url))
    assert [each.always_covers for each in world.seen(Proposal)] == [outer.url, inner.url][: requests + 1]
    assert len(outer.asked) == len(inner.asked) == requests


@pytest.mark.parametrize(
    ("address", "reach"),
    [("1.2.3.4", "public"), ("10.1.2.3", "private"), ("::ffff:127.0.0.1", "private"), ("fe80::1%eth0", "forbidden")],
)
def test_an_address_is_classed_without_being_reached(address, reach):
    assert scope_of(address) == reach


@pytest.mark.parametrize(
    ("service", "found"),
    [
        ("searxng", {"results": [HIT] * 3}),
        ("tavily", {"results": [HIT] * 3}),
        ("brave", {"web": {"results": [HIT] * 3}}),
        ("bocha", {"data": {"webPages": {"value": [HIT] * 3}}}),
    ],
)
async def test_each_search_service_gets_its_own_key_and_gives_plain_results(world, monkeypatch, service, found):
    monkeypatch.setenv(f"{service.upper()}_API_KEY", "search-key")
    with serving(lambda _: (200, {}, json.dumps(found))) as server:
        world.configure(web={"search_provider": service, "search_url": server.url})
        async with world.chat("safe") as chat:
            [told] = await world.told(chat, call("search_web", query="tea&x=1", max_results=2))
    [asked] = server.asked
    assert told == "\n\n".join(["A\nhttps://example.invalid/a\nabout tea"] * 2) and "&x" not in asked.path
    assert ("search-key" in str(asked.headers)) == (service != "searxng") and "sk-" not in str(asked.headers)


async def test_without_a_search_service_the_model_is_told_what_to_do(world):
    assert "No search service" in await world.use("search_web", query="tea")
