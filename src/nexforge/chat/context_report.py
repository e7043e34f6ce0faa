"""`/context`: what the next request will hold, and what else has been loaded."""

from collections.abc import Collection

import msgspec

from nexforge.agent.project_rules import subfolder_rules_in
from nexforge.agent.token_estimates import estimated_tokens
from nexforge.base.text import command_in_one_line, listed
from nexforge.base.wording import t
from nexforge.chat.conversation import Chat
from nexforge.providers.messages import UserMessage

MAX_NAMED = 20


def context_lines(chat: Chat) -> list[str]:
    agent, window, messages = chat.agent(), chat.client.window, chat.session.context
    schemas = agent.fitted_toolbox.schemas
    rules = [(file.name, _tokens_in(file.text)) for file in chat.rules.files]
    parts = [
        (t("loaded.instructions"), _tokens_in(agent.system(window.is_small)) - sum(tokens for _, tokens in rules)),
        *rules,
        (t("loaded.tools", count=len(schemas)), _tokens_in(msgspec.json.encode(schemas).decode())),
        (t("loaded.messages", count=len(messages)), estimated_tokens(messages)),
    ]
    total = t("loaded.total", tokens=f"{sum(tokens for _, tokens in parts):,}", window=f"{window.tokens:,}")
    extensions = chat.extensions
    named: dict[str, Collection[str]] = {
        "subfolders": subfolder_rules_in(messages),
        "skills": extensions.skills,
        "commands": extensions.command_files,
        "servers": [server.settings.name for server in extensions.servers if server.tools],
        "hooks": [f"{hook.event} `{command_in_one_line(hook.command, 40)}`" for hook in chat.hooks.all],
    }
    lines = [total, *(f"{tokens:>9,}  {name}" for name, tokens in parts)]
    if not rules:
        lines.append(t("loaded.no_rules"))
    lines += [f"{t(f'loaded.{kind}')} {listed(list(names), MAX_NAMED)}" for kind, names in named.items() if names]
    return [chat.workspace.keys.mask(line) for line in lines]


def _tokens_in(text: str) -> int:
    return estimated_tokens([UserMessage(text)])
