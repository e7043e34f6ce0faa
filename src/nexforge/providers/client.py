"""One model: ask it, wait out what passes, and account for every attempt."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import AsyncIterator, Callable

import httpx
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.presets import DialectName
from nexforge.events import Balance, Emit, Event, Notice, Retrying, Role, TextPiece, ThinkingPiece, Usage
from nexforge.providers.caching import CacheLife
from nexforge.providers.endpoint import Endpoint, require_usable
from nexforge.providers.failures import Fault, ModelError, ServerError
from nexforge.providers.held_calls import HeldCalls
from nexforge.providers.messages import AssistantMessage, Request
from nexforge.providers.reply_builder import MAX_REPLY_BYTES, ReplyBuilder
from nexforge.providers.request_adapter import BYTES_PER_TOKEN, RequestAdapter
from nexforge.providers.token_counts import TokenCounts
from nexforge.providers.window import Window
from nexforge.system.connection import body_of, connect, is_on_this_machine
from nexforge.system.log import debug

LONGEST_BACK_OFF = 60
# Keep-alive comments are no silence, since a busy DeepSeek sends them for minutes. But they may not go on for ever.
LONGEST_KEEP_ALIVE = 900
BALANCE_TIMEOUT = 5


class ModelClient:
    """The connection to one model, for one role."""

    def __init__(self, config: Config, endpoint: Endpoint, role: Role, emit: Emit, patience: float) -> None:
        require_usable(config, endpoint)
        self.endpoint = endpoint
        # Asked before every attempt. It returns why no more may be spent, or nothing.
        self.objection: Callable[[], str] = str
        self._config, self._role, self._emit, self._patience = config, role, emit, patience
        self._http = connect(endpoint.base_url, config.settings.network.idle_timeout)
        self.window = Window(config.places.home, endpoint)
        self._adapter = RequestAdapter(endpoint, config.settings.models, config.places.home, self.window, self.say_once)
        self._cache_life = CacheLife(role)
        self._said: set[str] = set()
        self.counted = 0  # the last request's tokens, if the provider told them
        is_unknown_and_local = self.window.source in ("assumed", "learned") and is_on_this_machine(endpoint.base_url)
        self._has_properties_to_ask = bool(endpoint.traits.program) or (is_unknown_and_local and not endpoint.key)
        self._server = None
        if endpoint.installed:
            from nexforge.providers.local.server import LocalServer

            file, home = endpoint.installed.file, config.places.home
            self._server = LocalServer.shared(file, endpoint.declared_window, home, config.keys.environment())

    @property
    def has_tools_as_text(self) -> bool:
        return self._adapter.has_tools_as_text

    @property
    def dialect(self) -> DialectName:
        return self._adapter.endpoint.dialect

    def for_second_context(self) -> "ModelClient":
        """The same model, for requests beside the conversation. They are billed, and their text is not shown."""

        def emit(event: Event) -> None:
            if isinstance(event, Usage):
                self._emit(replace(event, second_context=True))
            elif not isinstance(event, TextPiece | ThinkingPiece):
                self._emit(event)

        client = ModelClient(self._config, self.endpoint, self._role, emit, self._patience)
        client.objection, client._said = self.objection, self._said
        client._cache_life = CacheLife("assistant")  # it waits for nobody
        return client

    async def close(self) -> None:
        if self._server:
            self._server.release(self)
        await self._http.aclose()

    async def ask_window(self) -> None:
        """Before prompts and tools are chosen. That of a model which we serve is known from its file."""
        if not self._server:
            await self._target()

    async def complete(self, request: Request, quiet: bool = False) -> AssistantMessage:
        """Returns a reply that the model finished, or raises `ModelError`. A `quiet` one is not shown as it streams."""
        deadline, doubtful_tries = None, 0
        if "claude" in self.endpoint.model.lower() or self.dialect == "anthropic":
            self._adapter.wants_long_cache = self._cache_life.is_long_for(request, time.time())
        for attempt in itertools.count(1):
            if objection := self.objection():
                raise ModelError(Fault.MONEY, objection)
            try:
                target = await self._target()
                reply = await self._attempt(target, request, (lambda _: None) if quiet else self._emit)
                self._log("reply", repr(reply))
                return self._adapter.accepted(reply)
            except ModelError as error:
                cause = self._config.keys.mask(error.cause)
                self._log(f"attempt {attempt} failed ({error.fault.name.lower()})", cause)
                if self._adapter.mends(error):
                    continue
                if error.fault is not Fault.PASSING:
                    self._adapter.forget_unproven()
                    raise ModelError(error.fault, cause) from None
                doubtful_tries += bool(error.most_tries)
                deadline = deadline or time.monotonic() + self._patience
                left = deadline - time.monotonic()
                if left <= error.retry_after or 0 < error.most_tries <= doubtful_tries:
                    raise ModelError(error.fault, t("provider.gave_up", cause=cause, tries=attempt)) from None
                seconds = max(error.retry_after, min(self._back_off(attempt), left))
                self._emit(Retrying(self._role, cause, seconds, attempt))
                await asyncio.sleep(seconds)
        raise AssertionError("count() does not end")

    async def balance(self) -> Balance | None:
        """None where the provider has no balance, or it cannot be read."""
        if not self.endpoint.traits.has_balance:
            return None
        from nexforge.providers.balance import parse_balance

        with contextlib.suppress(httpx.HTTPError, TimeoutError):
            async with asyncio.timeout(BALANCE_TIMEOUT):
                response = await self._http.get(self.endpoint.url("/user/balance"), headers=self.endpoint.headers)
            if response.is_success and (balance := parse_balance(response.content)):
                self._emit(balance)
                return balance
        return None

    def _log(self, heading: str, text: str | bytes) -> None:
        debug(self._config.places, self._config.keys, f"{self._role}: {heading}", text)

    def _back_off(self, attempt: int) -> float:
        first = max(self._config.settings.network.retry_delay, 0.01)
        return min(first * 2.0 ** min(attempt - 1, 20) * random.uniform(1, 1.2), max(first, LONGEST_BACK_OFF))

    async def _target(self) -> Endpoint:
        """Where the server is now, once it is ready and has said what it can do."""
        target = self._adapter.endpoint
        if self._server:
            try:
                await self._server.ready_for(self, lambda: self._emit(Notice(t("local.loading", name=target.model))))
            except UserError as error:
                raise ModelError(Fault.REJECTED, str(error)) from None
            target = replace(target, base_url=f"{self._server.url}/v1", key=self._server.key)
        if self._has_properties_to_ask:
            await self._ask_properties(target)
        return target

    async def _ask_properties(self, target: Endpoint) -> None:
        from nexforge.providers.local_servers import properties_of

        if properties := await properties_of(self._http, target):
            self._has_properties_to_ask = False
            self.window.note_stated(properties.window)
            if properties.lacks_tools:
                self._adapter.takes_grammar = properties.takes_grammar
                self._adapter.use_tools_as_text()

    async def _attempt(self, target: Endpoint, request: Request, emit: Emit) -> AssistantMessage:
        body = self._config.keys.mask_json(self._adapter.body(request))
        self._log(f"request to {target.base_url}", body)
        held = HeldCalls(self._role, emit, self._adapter.has_tools_as_text)
        reply = self._adapter.dialect.Builder(self._role, held, may_run_away=target.free)
        idle = self._config.settings.network.idle_timeout
        delivered = True  # a request that then goes unanswered, or is cancelled, may still be billed
        try:
            await self._stream(target, body, reply, longest_gap=max(idle, LONGEST_KEEP_ALIVE))
        except ServerError as error:
            from nexforge.providers.server_errors import sorted_error

            delivered = False
            raise sorted_error(error, target.traits) from None
        except ModelError:
            delivered = False
            raise
        except (httpx.HTTPError, TimeoutError) as error:
            delivered = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            if not reply.finish_reason:  # after it, only the usage is missing
                raise self._network_error(target, error) from None
        finally:
            if delivered or reply.counts or reply.bytes_written:
                self._account(reply)
        from nexforge.providers.written_calls import with_calls_made_plain  # not before the first request

        message = with_calls_made_plain(reply.message(), () if request.json_reply else request.tools)
        if not message.calls:
            held.release()
        return message

    async def _stream(self, target: Endpoint, body: bytes, reply: ReplyBuilder, longest_gap: float) -> None:
        headers = {**target.headers, "Content-Type": "application/json"}
        # llama.cpp hangs up after a stream without saying so, and the next request would fail.
        if target.traits.program == "llamacpp":
            headers["Connection"] = "close"
        url = target.url(self._adapter.dialect.PATH)
        async with (
            asyncio.timeout(longest_gap) as gap,
            self._http.stream("POST", url, content=body, headers=headers) as response,
        ):
            if not response.is_success:
                retry_after = response.headers.get("Retry-After", "")
                raise ServerError(response.status_code, await body_of(response), retry_after)
            if "text/event-stream" not in response.headers.get("Content-Type", ""):
                reply.add(await body_of(response))
                return
            from httpx_sse import EventSource  # not before the first request

            loop = asyncio.get_running_loop()
            async with contextlib.aclosing(EventSource(_with_event_limit(response)).aiter_sse()) as events:
                async for event in events:
                    if event.data.strip() == "[DONE]":
                        reply.note_end_mark(self._adapter.reply_tokens_sent)
                        # Reading on to the end keeps the connection for the next request, if the end comes at once.
                        gap.reschedule(loop.time() + 1)
                    elif event.data.strip():
                        gap.reschedule(loop.time() + longest_gap)
                        reply.add(event.data.encode())

    def _network_error(self, target: Endpoint, error: Exception) -> ModelError:
        if isinstance(error, httpx.ReadTimeout | TimeoutError):
            seconds = f"{self._config.settings.network.idle_timeout:g}"
            return ModelError(Fault.PASSING, t("provider.silent", seconds=seconds))
        detail = str(error) or type(error).__name__
        fault = Fault.REJECTED if "CERTIFICATE_VERIFY_FAILED" in detail else Fault.PASSING
        return ModelError(fault, t("provider.network", host=httpx.URL(target.base_url).netloc.decode(), error=detail))

    def _account(self, reply: ReplyBuilder) -> None:
        """A broken or cancelled attempt is billed too, so it is estimated rather than left out."""
        from nexforge.providers import prices  # not before the first request

        counts = reply.counts or TokenCounts(
            self._adapter.estimated_tokens, 0, round(reply.bytes_written / BYTES_PER_TOKEN)
        )
        if counts.long_cache_writes is None and self._adapter.has_long_cache:
            counts = replace(counts, long_cache_writes=counts.cache_writes)
        self.counted = counts.prompt if reply.counts else 0
        self.window.note_passed(self.counted)
        self._adapter.note_count(self.counted)
        if reply.finish_reason and not reply.counts:
            self.say_once(t("provider.usage_estimated"))
        cost = prices.cost_of(counts, self.endpoint, self._config)
        unpriced = prices.tokens_toward_limit(counts) if cost is None and self.endpoint.is_paid else 0
        tokens = counts.prompt, counts.cached, counts.output
        self._emit(Usage(self._role, self.endpoint.model, *tokens, cost, not reply.counts, unpriced))

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._emit(Notice(text))


def _with_event_limit(response: httpx.Response) -> httpx.Response:
    """The parser gathers a line, and then an event, for as long as it takes. A blank line ends an event."""

    async def pieces() -> AsyncIterator[bytes]:
        unfinished, last_bytes = 0, b""
        async for piece in response.aiter_bytes():
            joined, unfinished = last_bytes + piece, unfinished + len(piece)
            if any(blank_line in joined for blank_line in (b"\n\n", b"\n\r", b"\r\r")):
                unfinished = 0
            elif unfinished > MAX_REPLY_BYTES:
                raise ModelError(Fault.REJECTED, t("provider.endless", limit=f"{MAX_REPLY_BYTES:,}"))
            last_bytes = joined[-1:]
            yield piece

    return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=pieces())
