"""Commands that switch a mode."""

from typing import get_args

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.allowed import typed_rule
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command, Table, one_of
from nexforge.config.settings import Mode
from nexforge.display.figures import parse_count

command = Table[CommandContext]()


@command("/mode", "[NAME]")
async def _mode(context: CommandContext, name: str) -> None:
    context.require_chat()
    if name:
        modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)} | {"supervised": "review"}
        if name.lower() not in modes:
            raise UserError(t("app.unknown_mode", name=name[:60]))
        context.set_mode(modes[name.lower()])
    else:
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


async def _permissions(context: CommandContext, typed: str) -> None:
    allowed, (verb, _, rest) = context.chat.allowed, typed.partition(" ")
    match verb.lower(), rest.strip():
        case "", _:
            pass
        case "clear", "":
            allowed.clear()
        case "add", rule if rule:
            allowed.add(typed_rule(context.config.keys.mask(rule)))
        case "remove", number if number:
            if not 1 <= parse_count(number) <= len(allowed.rules):
                raise UserError(t("allowed.no_such_rule", number=number))
            allowed.remove(allowed.rules[parse_count(number) - 1])
        case _:
            raise UserError(t("terms.usage", usage="/permissions [add RULE | remove N | clear]"))
    lines = []
    for position, each in enumerate(allowed.rules, 1):
        remark = f"  ({t('allowed.outside')})" if each.subject == "outside" else ""
        lines.append(f"{position}  {each.shown}{remark}")
    context.show_list(t("allowed.title"), "\n".join([*lines, t("allowed.how_to_remove" if lines else "allowed.none")]))


command += [
    Command("/permissions", "[remove N]", _permissions),
    Command("/allowed", "[clear]", _permissions),
]


@command("/voice", "[full|brief|off]")
async def _voice(context: CommandContext, mode: str) -> None:
    if mode:
        context.toggle("voice", "mode", one_of(mode, ["full", "brief", "off"], "/voice"))
        context.speaker.configure(context.config.settings.voice)
    context.tell(t(f"voice.mode_{context.config.settings.voice.mode}"))
