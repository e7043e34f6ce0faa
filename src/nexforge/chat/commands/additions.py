"""Commands about what is added to the agent: MCP servers, plugins, jobs, and trust in the project."""

import importlib

from nexforge.base.errors import UserError
from nexforge.base.text import listed, one_line
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table, one_of
from nexforge.config.mcp_json import MCP_JSON
from nexforge.config.trust import grant, trust_question

command = Table[CommandContext]()

_MARKS = {"ready": "✓", "connecting": "…", "off": "○", "failed": "✗", "crashed": "✗", "signed_out": "○"}


@command("/mcp", "[login|logout NAME]")
async def _mcp(context: CommandContext, typed: str) -> None:
    if typed:
        await _sign_in_or_out(context, *typed.partition(" ")[::2])
    else:
        _list_servers(context)


def _list_servers(context: CommandContext) -> None:
    lines = []
    for server, tools in context.chat.extensions.offered().items():
        lines.append(f"{_MARKS[server.state]} {server.settings.name} · {t(f'mcp.state_{server.state}')}")
        if server.cause:
            lines.append(server.cause)
        elif server.state == "ready":
            names = [tool.name.split("__", 2)[-1] for tool in tools]
            lines[-1] += f" · {t('mcp.tools', count=len(tools), total=len(server.tools))}"
            if names:
                lines.append(listed(names, 6))
    if any(server.state == "failed" for server in context.chat.extensions.servers):
        lines.append(t("mcp.how_to_retry"))
    if any(request.name in ("mcp.servers", MCP_JSON) for request in context.config.untrusted):
        lines.append(context.config.trust_notice("/trust"))
    context.show_list(t("mcp.title"), "\n".join(lines) or t("mcp.none", path=context.config.places.user_config))


async def _sign_in_or_out(context: CommandContext, verb: str, name: str) -> None:
    servers = [each for each in context.chat.extensions.servers if each.settings.url]
    named = [each for each in servers if each.settings.name.lower() == name.strip().lower() or not name.strip()]
    if verb.lower() not in ("login", "logout") or len(named) != 1:
        names = "|".join(each.settings.name for each in servers) or "NAME"
        raise UserError(t("terms.usage", usage=f"/mcp login|logout {names}"))
    server, places = named[0], context.config.places

    async def work() -> None:
        await run_in_daemon_thread(
            lambda: importlib.import_module("nexforge.agent.extensions.mcp_sign_in")
        )  # it is slow
        from nexforge.agent.extensions.mcp_sign_in import sign_in, sign_out

        if verb.lower() == "login":
            await sign_in(server.settings, places, lambda url: context.tell(t("mcp.open_address", url=url)))
        else:
            await sign_out(server.settings, places)
        await server.close()
        server.start()
        await server.settle()
        _list_servers(context)

    await context.keep_busy(work)


@command("/plugins")
async def _plugins(context: CommandContext, _: str) -> None:
    extensions = context.chat.extensions
    lines = []
    for plugin in extensions.plugins:
        added = [*(tool.name for tool in plugin.tools), *plugin.commands]
        lines.append(f"✓ {plugin.name}  {', '.join(added)}".strip())
    lines += [f"✗ {problem}" for problem in extensions.problems]
    if extensions.skills:
        lines.append(t("plugin.skills", names=", ".join(extensions.skills)))
    if extensions.command_files:
        lines.append(t("plugin.command_files", names=", ".join(extensions.command_files)))
    context.show_list(
        t("plugin.title"), "\n".join(lines) or t("plugin.none", path=context.config.places.home / "plugins")
    )


@command("/jobs", "[stop]")
async def _jobs(context: CommandContext, verb: str) -> None:
    table = context.chat.workspace.jobs
    if verb:
        one_of(verb, ["stop"], "/jobs")
        await table.end_all()
    lines = [f"{number}  {one_line(job.command, 200)}" for number, job in table.jobs.items() if job in table.running]
    context.show_list(t("jobs.title"), context.config.keys.mask("\n".join(lines)) or t("jobs.none"))


@command("/trust")
async def _trust(context: CommandContext, _: str) -> None:
    context.require_idle()
    places, requests = context.config.places, context.config.reloaded().untrusted
    if await context.confirm(t("trust.title"), trust_question(places, requests)):
        grant(places, requests, folder=True)
        await context.reload()
        context.tell(t("trust.granted"))


@command("/reload")
async def _reload(context: CommandContext, _: str) -> None:
    context.require_idle()
    await context.reload()
    context.tell(t("app.reloaded"))
