"""Every setting, with its type and default. `config.example.toml` says what each means."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from nexforge.base.context_policy import HIGHEST_THRESHOLD, LOWEST_THRESHOLD

CONFIG_VERSION = 1
WEEK = 7 * 24 * 3600

Mode = Literal["safe", "review", "edits", "sandbox", "auto"]
HookEvent = Literal["before_tool", "after_tool", "prompt", "turn_end", "needs_you", "goal_end"]
Seconds = Annotated[float, Meta(gt=0, le=WEEK)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
Tokens = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Names = Annotated[tuple[str, ...], Meta(max_length=1000)]


class Ui(Struct, frozen=True):
    mode: Mode = "review"
    lang: str = ""
    theme: Literal["dark", "light"] = "dark"
    goal_mode: bool = False
    ops_mode: bool = False
    max_rounds: Annotated[int, Meta(ge=0, le=1_000_000)] = 100
    director_tools: bool = True


class Goal(Struct, frozen=True):
    budget_usd: Dollars = 10
    stall_rounds: Annotated[int, Meta(ge=0, le=1_000_000)] = 5
    check_timeout: Seconds = 900
    require: Literal["guarded", "partly", "proved"] = "guarded"
    proof_time: Annotated[float, Meta(ge=0, le=WEEK)] | str = 0
    sandbox: Literal["auto", "on", "off"] = "auto"
    sandbox_network: bool = True
    sandbox_writable: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    sandbox_readable: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    on_finish: str = ""
    off_peak: bool = False
    worktree: bool = False
    setup: str = ""
    developer_command: str | Names = ""
    developer_silence: Seconds = 3600


class Context(Struct, frozen=True):
    threshold: Annotated[int, Meta(ge=LOWEST_THRESHOLD, le=HIGHEST_THRESHOLD)] = 70
    warnings: bool = True


class Network(Struct, frozen=True):
    retry_delay: Annotated[float, Meta(ge=0, le=3600)] = 1
    patience: Annotated[float, Meta(ge=0, le=WEEK)] = 1800
    idle_timeout: Seconds = 120


class Price(Struct, frozen=True):
    """A model's price, in USD per million tokens."""

    input_cache_hit: Dollars | None = None
    input_cache_miss: Dollars | None = None
    output: Dollars | None = None
    input_cache_write: Dollars | None = None


class Models(Struct, frozen=True):
    provider: str = "deepseek"
    base_url: str = ""
    model: str = ""
    director_provider: str = ""
    director_model: str = ""
    thinking: bool = True
    reasoning_effort: Literal["low", "high", "max"] = "high"
    max_output_tokens: Annotated[int, Meta(ge=0, le=10_000_000)] = 0
    context_window: Tokens = 0
    tools_as_text: bool = False
    pricing: dict[str, Price] = {}


class McpServer(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    command: str = ""
    args: Names = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    tools: Names = ()
    require_approval: bool = True
    enabled: bool = True


class Mcp(Struct, frozen=True):
    max_tools: Annotated[int, Meta(ge=0, le=1000)] = 40
    connect_timeout: Seconds = 15
    call_timeout: Seconds = 300
    servers: Annotated[tuple[McpServer, ...], Meta(max_length=300)] = ()


class Hook(Struct, frozen=True):
    event: HookEvent
    command: Annotated[str, Meta(min_length=1, max_length=30_000)]
    tools: Names = ()
    timeout: Seconds = 60


class Web(Struct, frozen=True):
    search_provider: Literal["none", "searxng", "tavily", "brave", "bocha"] = "none"
    search_url: str = ""
    browser: str = ""  # its program, or "off"


class Voice(Struct, frozen=True):
    mode: Literal["off", "brief", "full"] = "off"
    max_chars: Annotated[int, Meta(ge=1, le=100_000)] = 1500
    cosyvoice_url: str = "http://127.0.0.1:50000"
    cosyvoice_voice: str = "中文女"
    cosyvoice_timeout_s: Seconds = 90
    cosyvoice_resident: bool = False
    cosyvoice_sample_rate: Annotated[int, Meta(ge=8000, le=192_000)] = 24000
    stream: bool = True
    instruct: str = ""


class Settings(Struct, frozen=True):
    """A whole `config.toml`. Each class above is one of its tables."""

    version: Annotated[int, Meta(ge=1, le=CONFIG_VERSION)] = CONFIG_VERSION
    ui: Ui = Ui()
    goal: Goal = Goal()
    context: Context = Context()
    network: Network = Network()
    models: Models = Models()
    mcp: Mcp = Mcp()
    web: Web = Web()
    voice: Voice = Voice()
    hooks: Annotated[tuple[Hook, ...], Meta(max_length=200)] = ()
