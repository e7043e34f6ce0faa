"""The providers that are known by name. Adding one is adding an entry to `PRESETS`."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

# The wire formats: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
DialectName = Literal["chat_completions", "responses", "anthropic"]
LocalProgram = Literal["llamacpp", "ollama", "vllm", "lmstudio"]
Fields = dict[str, Any]

LOCAL = "local"
OUR_SERVER = "http://127.0.0.1:0/v1"  # its real port is known only once it runs


class Traits(Struct, frozen=True):
    """How a server differs from the common core of Chat Completions. The defaults suit one that is unknown."""

    thinking: dict[str, Fields] = {}  # the request's fields for `off`, `low`, `high` and `max`
    fields: dict[str, Fields] = {}  # further fields, for the models whose names begin with the key
    cap_field: str = "max_tokens"
    # It holds the whole reply cap against a rate limit or the balance, so none is sent unless the user sets one.
    reserves_cap: bool = False
    prefers_responses: bool = False  # for its reasoning models, which think on through tool calls only there
    takes_cache_key: bool = False  # `prompt_cache_key`, which sends one conversation's requests to one cache
    key_header: str = ""  # in place of a bearer token
    wants_reasoning_field: bool = False  # on every assistant message, even one that had no reasoning
    placeholder_signature: str = ""  # that it takes on a call which it did not make
    has_strict_turns: bool = False  # call ids of nine letters or digits, and no user's message right after a result
    quota_is_rate_limit: bool = False  # its `insufficient_quota` passes within a minute
    has_balance: bool = False
    program: LocalProgram | None = None  # which can be asked for its window


class Provider(Struct, frozen=True):
    """A server of models, built in or from `models.toml`."""

    title: str
    base_url: str
    key_variable: str = ""  # empty where a request may go without a key
    default_model: str = ""
    # Behind another address, models that begin so still mean this provider (a proxy); any other means another server.
    # With none listed, the provider is itself at any address.
    own_models: tuple[str, ...] = ()
    traits: Traits = Traits()
    dialect: DialectName | None = None  # None lets the model decide
    models: tuple[str, ...] = ()
    free: bool = False
    address_variable: str = ""  # where each customer has an address, and all of those end in one of `domains`
    domains: tuple[str, ...] = ()
    context_window: int = 0
    api_key: str = ""

    def __repr__(self) -> str:
        """Without the key."""
        return f"Provider({self.title!r})"

    @property
    def is_served_by_us(self) -> bool:
        return self.base_url == OUR_SERVER


def _switch(off: Fields, on: Fields) -> dict[str, Fields]:
    return {"off": off, "low": on, "high": on, "max": on}


def _efforts(off: Fields, highest: str, **on: Any) -> dict[str, Fields]:
    efforts = {"low": "low", "high": "high", "max": highest}
    return {"off": off} | {level: {**on, "reasoning_effort": effort} for level, effort in efforts.items()}


_DISABLED, _ENABLED = {"thinking": {"type": "disabled"}}, {"thinking": {"type": "enabled"}}
_QWEN = Provider(
    "Qwen",
    "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "DASHSCOPE_API_KEY",
    "qwen-plus",
    ("qwen",),
    Traits(thinking=_switch({"enable_thinking": False}, {"enable_thinking": True}), quota_is_rate_limit=True),
)
_KIMI = Provider(
    "Kimi",
    "https://api.moonshot.ai/v1",
    "MOONSHOT_API_KEY",
    "kimi-k3",
    ("kimi",),
    Traits(thinking=_switch(_DISABLED, {}), wants_reasoning_field=True),
)
_GLM = Provider(
    "GLM",
    "https://api.z.ai/api/paas/v4",
    "ZAI_API_KEY",
    "glm-5.3",
    ("glm",),
    # Without `tool_stream` it is silent for as long as it writes a call.
    Traits(thinking=_switch(_DISABLED, _ENABLED), fields={"": {"tool_stream": True}}),
)
_MINIMAX = Provider("MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY", "MiniMax-M3", ("minimax",))

PRESETS = {
    "deepseek": Provider(
        "DeepSeek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek-flash",
        ("deepseek-flash", "deepseek-v4", "deepseek-chat", "deepseek-reasoner"),
        Traits(thinking=_efforts(_DISABLED, "max", **_ENABLED), wants_reasoning_field=True, has_balance=True),
        models=("deepseek-flash", "deepseek-v4-pro"),
    ),
    "qwen": _QWEN,
    "qwenintl": replace(
        _QWEN, title="Qwen (outside China)", base_url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
    ),
    "anthropic": Provider(
        "Anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "claude-sonnet-5-5",
        ("claude",),
        dialect="anthropic",
    ),
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "",
        ("gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4"),
        Traits(cap_field="max_completion_tokens", reserves_cap=True, prefers_responses=True, takes_cache_key=True),
    ),
    "gemini": Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-flash-latest",
        ("gemini", "models/gemini"),
        # Its current models cannot stop thinking.
        Traits(
            thinking=_efforts({"reasoning_effort": "low"}, "high"),
            placeholder_signature="skip_thought_signature_validator",
        ),
    ),
    "openrouter": Provider(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        traits=Traits(
            thinking={
                "off": {"reasoning": {"enabled": False}},
                "low": {"reasoning": {"effort": "low"}},
                "high": {"reasoning": {"effort": "high"}},
                "max": {"reasoning": {"effort": "xhigh"}},
            },
            fields={"anthropic/": {"cache_control": {"type": "ephemeral"}}},  # these cache only when asked to
            reserves_cap=True,
            takes_cache_key=True,
        ),
    ),
    "kimi": _KIMI,
    "kimicn": replace(_KIMI, title="Kimi (China)", base_url="https://api.moonshot.cn/v1"),
    "glm": _GLM,
    "glmcn": replace(
        _GLM, title="GLM (China)", base_url="https://open.bigmodel.cn/api/paas/v4", key_variable="ZHIPUAI_API_KEY"
    ),
    "minimax": _MINIMAX,
    "minimaxcn": replace(_MINIMAX, title="MiniMax (China)", base_url="https://api.minimaxi.com/v1"),
    "xai": Provider("xAI", "https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7", ("grok",)),
    "mistral": Provider(
        "Mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral-medium-latest",
        ("mistral", "magistral", "ministral", "devstral", "codestral"),
        Traits(has_strict_turns=True),
    ),
    "azure": Provider(
        "Azure",
        "",
        "AZURE_OPENAI_API_KEY",
        traits=Traits(
            cap_field="max_completion_tokens",
            reserves_cap=True,
            prefers_responses=True,
            takes_cache_key=True,
            key_header="api-key",
        ),
        address_variable="AZURE_OPENAI_ENDPOINT",
        domains=(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
    ),
    "ollama": Provider("Ollama", "http://127.0.0.1:11434/v1", traits=Traits(program="ollama"), free=True),
    "llamacpp": Provider("llama.cpp", "http://127.0.0.1:8080/v1", traits=Traits(program="llamacpp"), free=True),
    "vllm": Provider("vLLM", "http://127.0.0.1:8000/v1", traits=Traits(program="vllm"), free=True),
    "lmstudio": Provider("LM Studio", "http://127.0.0.1:1234/v1", traits=Traits(program="lmstudio"), free=True),
    LOCAL: Provider(
        "Local",
        OUR_SERVER,
        default_model="unsloth/Qwen3.5-4B-GGUF",
        traits=Traits(
            thinking=_switch(
                {"chat_template_kwargs": {"enable_thinking": False}},
                {"chat_template_kwargs": {"enable_thinking": True}},
            ),
            fields={"": {"return_progress": True}},
            program="llamacpp",
        ),
        free=True,
    ),
}
