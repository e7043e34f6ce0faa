"""The mode, the model and the thinking, as an editor's menus, and the list of its slash commands."""

from collections.abc import Iterable
from typing import Any, cast

from acp import schema

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command
from nexforge.chat.commands.models import choose_model
from nexforge.config.settings import Mode
from nexforge.providers.local.installed import installed_models
from nexforge.system.sandbox import available_sandbox

_MODES = ("review", "edits", "sandbox", "auto", "plan", "safe")
_THINKING = ("off", "low", "high", "max")


def modes_of(context: CommandContext) -> schema.SessionModeState:
    now = "plan" if context.chat.plan_mode else context.chat.mode
    modes = [
        schema.SessionMode(id=mode, name=t(f"mode.{mode}").capitalize(), description=t(f"editor.mode_{mode}"))
        for mode in _MODES
        if mode != "sandbox" or now == mode or available_sandbox()
    ]
    return schema.SessionModeState(current_mode_id=now, available_modes=modes)


def menus_of(context: CommandContext) -> list[schema.SessionConfigOptionSelect]:
    item, modes, settings = schema.SessionConfigSelectOption, modes_of(context), context.config.settings.models
    mode_items = [item(value=each.id, name=each.name, description=each.description) for each in modes.available_modes]
    model_items = [
        item(value=value, name=value, description=context.config.providers[provider].title)
        for value, (provider, _) in _models_of(context).items()
    ]
    menus = [
        _menu("mode", "mode", modes.current_mode_id, mode_items),
        _menu("model", "model", context.chat.client.endpoint.model, model_items),
    ]
    if context.chat.client.endpoint.can_switch_thinking:
        levels = [item(value=level, name=t(f"editor.thinking_{level}")) for level in _THINKING]
        now = settings.reasoning_effort if settings.thinking else "off"
        menus.append(_menu("thinking", "thought_level", now, levels))
    return menus


def commands_of(commands: Iterable[Command[Any]]) -> list[schema.AvailableCommand]:
    """A name is one word there, so `/goal` stands for `/goal status` and the others too."""
    offered = []
    for each in commands:
        if " " in each.name:
            continue
        hint = None
        if each.argument:
            hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=each.argument))
        offered.append(schema.AvailableCommand(name=each.name[1:], description=each.meaning, input=hint))
    return offered


async def choose(context: CommandContext, menu: str, value: str) -> None:
    """With the same effect as the slash command."""
    if menu == "mode" and value == "plan":
        context.chat.plan_mode = True
        context.refresh()
    elif menu == "mode" and value in (each.id for each in modes_of(context).available_modes):
        context.chat.plan_mode = False
        context.set_mode(cast(Mode, value))
    elif menu == "model" and value in (models := _models_of(context)):
        await choose_model(context, False, *models[value])
    elif menu == "thinking" and value in _THINKING:
        await context.submit(f"/think {value}")
    else:
        raise UserError(t("editor.not_offered", name=f"{menu[:60]} = {value[:200]}"))


def _menu(
    name: str, category: str, now: str, items: list[schema.SessionConfigSelectOption]
) -> schema.SessionConfigOptionSelect:
    title = t(f"editor.menu_{name}")
    return schema.SessionConfigOptionSelect(id=name, name=title, category=category, current_value=now, options=items)


def _models_of(context: CommandContext) -> dict[str, tuple[str, str]]:
    """The provider and the model of each item. No server is asked, so that a chat opens at once; `/model` does ask."""
    config, own = context.config, context.config.settings.models.provider
    in_use = [context.chat.client.endpoint.model, *config.providers[own].models]
    models = {model: (own, model) for model in in_use}
    for name, provider in config.providers.items():
        if provider.is_served_by_us:
            known = list(installed_models(config.places.home))
        else:
            is_usable = config.keys.key_for(name) or not provider.key_variable
            known = list(filter(None, [provider.default_model, *provider.models])) if is_usable else []
        prefix = "" if name == own else f"{name}/"
        models |= {prefix + model: (name, model) for model in known}
    return models
