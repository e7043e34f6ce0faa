"""Commands that choose a model, give a key, and show the bill."""

import os
from typing import Any

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table, one_of
from nexforge.config.keys import GENERIC_VARIABLE, SEARCH_VARIABLES, SHORTEST_SECRET, save_key
from nexforge.config.layer import read_checked
from nexforge.config.loading import Config, load_config, merged, provider_of
from nexforge.config.providers import known_provider, provider_id
from nexforge.config.settings import Settings
from nexforge.events import Notice
from nexforge.providers.discovery import check_key, list_models
from nexforge.providers.endpoint import developer_endpoint, director_endpoint, endpoint_of, is_sendable
from nexforge.providers.local.installed import installed_models

LIST_SECONDS = 5

command = Table[CommandContext]()


@command("/model", "[director] [NAME]")
async def _model(context: CommandContext, typed: str) -> None:
    context.require_idle()
    is_director, model = _role_and_name(typed)
    now = (director_endpoint if is_director else developer_endpoint)(context.config)
    model = model or await _pick_model(context, context.config, now.provider, now.model)
    if model:
        short = [each for each in context.config.providers[now.provider].models if each.endswith(f"-{model.lower()}")]
        model = short[0] if len(short) == 1 and model.lower() in ("flash", "pro") else model
        await choose_model(context, is_director, provider_of(model, now.provider, context.config.providers), model)


@command("/provider", "[director] [NAME]")
async def _provider(context: CommandContext, typed: str) -> None:
    context.require_idle()
    is_director, name = _role_and_name(typed)
    providers, models = context.config.providers, context.config.settings.models
    if not name:
        now = list(providers).index((is_director and models.director_provider) or models.provider)
        labels = [f"{each.title}  {each.default_model}".strip() for each in providers.values()]
        if (picked := await context.pick(t("model.providers"), labels, now)) is None:
            return
        name = list(providers)[picked]
    name = known_provider(name, providers)
    installed = list(installed_models(context.config.places.home)) if providers[name].is_served_by_us else []
    await choose_model(context, is_director, name, installed[-1] if installed else providers[name].default_model)


@command("/think", "[on|off|low|high|max]")
async def _think(context: CommandContext, level: str) -> None:
    context.require_idle()
    was_on = context.config.settings.models.thinking
    level = one_of(level or ("off" if was_on else "on"), ["on", "off", "low", "high", "max"], "/think")
    values = {"thinking": level != "off"} | ({} if level in ("on", "off") else {"reasoning_effort": level})
    await context.use_config(_trying(context.config, values))
    context.save("models", values)
    effort = context.config.settings.models.reasoning_effort
    context.tell(t("model.thinking_off") if level == "off" else t("model.thinking_on", effort=effort))
    if not context.chat.client.endpoint.can_switch_thinking:
        context.emit(Notice(t("model.thinking_not_sent"), "warning"))


@command("/key", "[PROVIDER]")
async def _key(context: CommandContext, typed: str) -> None:
    context.require_idle()
    words, name = typed.split(), context.config.settings.models.provider
    if words and provider_id(words[0]) in SEARCH_VARIABLES:
        name = provider_id(words.pop(0))
    elif words and (provider_id(words[0]) in context.config.providers or len(words[0]) < SHORTEST_SECRET):
        name = known_provider(words.pop(0), context.config.providers)
    if await _take_key(context, context.config, name, " ".join(words)):
        await context.use_config(context.config.reloaded())
        if (source := context.config.keys.source_of(name)) != str(context.config.places.key_file):
            context.emit(Notice(t("setup.outranked", source=source), "warning"))


@command("/cost")
async def _cost(context: CommandContext, _: str) -> None:
    lines = []
    for (role, model), meter in context.bill.items():
        sent, written = f"{meter.prompt_tokens:,}", f"{meter.output_tokens:,}"
        lines.append(f"{t(f'role.{role}')} · {model} · {meter.cost}")
        lines.append("  " + t("cost.tokens", sent=sent, share=meter.cache_share, written=written))
    lines = lines or [t("cost.nothing")]
    if any(meter.unpriced for meter in context.bill.values()):
        lines.append(t("cost.unpriced"))
    window = context.chat.client.window
    lines.append(t("cost.this_chat", cost=context.chat.session.meter.cost))
    lines.append(t("cost.window", tokens=f"{window.tokens:,}", source=t(f"cost.window_{window.source}")))
    if balance := await context.chat.client.balance():
        lines.append(t("cost.balance", amount=balance.text))
    context.show_list(t("cost.title"), "\n".join(lines))


def _role_and_name(typed: str) -> tuple[bool, str]:
    words = typed.split()
    is_director = bool(words) and words[0].lower() in ("director", "总监")
    return is_director, " ".join(words[1:] if is_director else words)


def _trying(config: Config, values: dict[str, Any]) -> Config:
    return config.reloaded(merged([config.choices, {"models": values}]))


async def choose_model(context: CommandContext, is_director: bool, provider: str, model: str) -> None:
    """Asks for what is missing on the way: the key, and the model where the provider has no default."""
    prefix, now = "director_" if is_director else "", context.config.settings.models
    values = {f"{prefix}provider": provider, f"{prefix}model": model}
    if not is_director and provider != now.provider and not now.director_provider:
        values["director_model"] = ""  # it named a model of the old provider
    candidate = _trying(context.config, values)
    if endpoint_of(candidate, provider, model).lacks_key:
        if not await _take_key(context, candidate, provider, ""):
            return
        candidate = candidate.reloaded()
    values[f"{prefix}model"] = model = model or await _pick_model(context, candidate, provider, "")
    if not model:
        return
    await context.use_config(_trying(context.config, values))
    title = context.config.providers[provider].title
    context.tell(t("model.for_director" if is_director else "model.chosen", provider=title, model=model))
    if not is_director and _is_pinned_elsewhere(context.config, provider):
        context.tell(t("model.this_run_only"))
    else:
        context.save("models", {key: value or None for key, value in values.items()})


def _is_pinned_elsewhere(config: Config, provider: str) -> bool:
    """An address, key or model that names no provider would go to the saved one at the next start."""
    in_project = read_checked(config.places.project_config, Settings, []).get("models", {}).get("base_url")
    is_pinned = in_project or any(map(os.getenv, (GENERIC_VARIABLE, "NEXFORGE_BASE_URL", "NEXFORGE_MODEL")))
    return bool(is_pinned) and provider != load_config(config.places).settings.models.provider


async def _pick_model(context: CommandContext, config: Config, provider: str, current: str) -> str:
    known = list(config.providers[provider].models)
    if config.providers[provider].is_served_by_us:
        known += installed_models(config.places.home)
    try:
        known += await list_models(endpoint_of(config, provider), LIST_SECONDS)
    except UserError as error:
        context.emit(Notice(str(error), "warning"))
    if not (names := list(dict.fromkeys(filter(None, [*known, current])))):
        raise UserError(t("model.none_listed", provider=config.providers[provider].title))
    title = t("model.models", provider=config.providers[provider].title)
    picked = await context.pick(title, names, names.index(current) if current else 0)
    return "" if picked is None else names[picked]


async def _take_key(context: CommandContext, config: Config, name: str, key: str) -> bool:
    title = config.providers[name].title if name in config.providers else name
    key = (key or await context.ask_secret(t("model.key"), t("setup.paste", provider=title))).strip().strip("\"'")
    if not key:
        return False
    if name in config.providers:
        await check_key(endpoint_of(config, name), key)
    elif not is_sendable(key):
        raise UserError(t("provider.odd_key"))
    save_key(config.places.key_file, name, key)
    context.tell(t("model.key_saved", provider=title))
    return True
