"""Commands that switch a mode."""

from typing import get_args

from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table, one_of
from nexforge.config.settings import Mode
from nexforge.errors import UserError
from nexforge.wording import t

command = Table[CommandContext]()


@command("/mode", "[NAME]")
async def _mode(context: CommandContext, name: str) -> None:
    context.require_chat()
    if name:
        modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)} | {"supervised": "review"}
        if name.lower() not in modes:
            raise UserError(t("app.unknown_mode", name=name[:60]))
        context.chat.mode = modes[name.lower()]
        context.refresh()
    context.tell(t(f"app.mode_{context.chat.mode}"))


@command("/plan")
async def _plan(context: CommandContext, _: str) -> None:
    context.require_chat()
    context.chat.plan_mode = not context.chat.plan_mode
    context.refresh()
    context.tell(t("app.plan_on" if context.chat.plan_mode else "app.plan_off"))


@command("/json")
async def _json(context: CommandContext, _: str) -> None:
    context.require_chat()
    context.chat.json_mode = not context.chat.json_mode
    context.refresh()
    context.tell(t("app.json_on" if context.chat.json_mode else "app.json_off"))


@command("/ops")
async def _ops(context: CommandContext, _: str) -> None:
    context.require_chat()
    if context.chat.ops_mode or await context.confirm(t("ops.title"), t("ops.risk")):
        context.chat.ops_mode = not context.chat.ops_mode
        context.toggle("ui", "ops_mode", context.chat.ops_mode)
        context.tell(t("ops.on" if context.chat.ops_mode else "ops.off"))


@command("/allowed", "[clear]")
async def _allowed(context: CommandContext, verb: str) -> None:
    if verb:
        one_of(verb, ["clear"], "/allowed")
        context.chat.allowed.clear()
    context.show_list(t("allowed.title"), "\n".join(context.chat.allowed.texts) or t("allowed.none"))


@command("/voice", "[full|brief|off]")
async def _voice(context: CommandContext, mode: str) -> None:
    if mode:
        context.toggle("voice", "mode", one_of(mode, ["full", "brief", "off"], "/voice"))
        context.speaker.configure(context.config.settings.voice)
    context.tell(t(f"voice.mode_{context.config.settings.voice.mode}"))
