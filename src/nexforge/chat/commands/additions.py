"""Commands about what is added to the agent: MCP servers, plugins, jobs, and the project's own wishes."""

from nexforge.chat.commands.table import Table, one_of
from nexforge.chat.desk import Desk
from nexforge.config.trust import grant, trust_question
from nexforge.text import listed, one_line
from nexforge.wording import t

command = Table[Desk]()

_MARKS = {"ready": "✓", "connecting": "…", "off": "○", "failed": "✗", "crashed": "✗"}


@command("/mcp")
async def _mcp(desk: Desk, _: str) -> None:
    lines = []
    for server, tools in desk.chat.extensions.offered().items():
        lines.append(f"{_MARKS[server.state]} {server.settings.name} · {t(f'mcp.state_{server.state}')}")
        if server.cause:
            lines.append(server.cause)
        elif server.state == "ready":
            names = [tool.name.split("__", 2)[-1] for tool in tools]
            lines[-1] += f" · {t('mcp.tools', count=len(tools), total=len(server.tools))}"
            lines += [listed(names, 6)] * bool(names)
    if any(server.state == "failed" for server in desk.chat.extensions.servers):
        lines.append(t("mcp.how_to_retry"))
    if any(wish.name == "mcp.servers" for wish in desk.config.untrusted):
        lines.append(desk.config.trust_notice("/trust"))
    desk.show_list(t("mcp.title"), "\n".join(lines) or t("mcp.none", path=desk.config.places.user_config))


@command("/plugins")
async def _plugins(desk: Desk, _: str) -> None:
    extensions = desk.chat.extensions
    lines = [
        f"✓ {plugin.name}  {', '.join([*(tool.name for tool in plugin.tools), *plugin.commands])}".strip()
        for plugin in extensions.plugins
    ]
    lines += [f"✗ {problem}" for problem in extensions.problems]
    if extensions.skills:
        lines.append(t("plugin.skills", names=", ".join(extensions.skills)))
    desk.show_list(t("plugin.title"), "\n".join(lines) or t("plugin.none", path=desk.config.places.home / "plugins"))


@command("/jobs", "[stop]")
async def _jobs(desk: Desk, verb: str) -> None:
    table = desk.chat.workspace.jobs
    if verb:
        one_of(verb, ["stop"], "/jobs")
        await table.end_all()
    lines = [f"{number}  {one_line(job.command, 200)}" for number, job in table.jobs.items() if job in table.running]
    desk.show_list(t("jobs.title"), desk.config.keys.mask("\n".join(lines)) or t("jobs.none"))


@command("/trust")
async def _trust(desk: Desk, _: str) -> None:
    desk.require_idle()
    places, wishes = desk.config.places, desk.config.reloaded().untrusted
    if await desk.confirm(t("trust.title"), trust_question(places, wishes)):
        grant(places, wishes, folder=True)
        await desk.reload()
        desk.tell(t("trust.granted"))


@command("/reload")
async def _reload(desk: Desk, _: str) -> None:
    desk.require_idle()
    await desk.reload()
    desk.tell(t("app.reloaded"))
