"""Makes a request that its server takes, and gives up what the server turns out to refuse."""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nexforge.base.wording import t
from nexforge.config.settings import Models
from nexforge.providers.dialects import Body, Dialect, Options, dialect_named
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import Fault, ModelError, Refusal
from nexforge.providers.known_models import binds_thinking, is_blind, reply_cap_of
from nexforge.providers.messages import AssistantMessage, Request, images_of, without_images
from nexforge.providers.refusals import remember, remembered
from nexforge.providers.returned_data import ReturnedData
from nexforge.providers.window import Window

BYTES_PER_TOKEN = 3.5
TOKENS_PER_IMAGE = 1500
SMALLEST_REPLY_TOKENS = 1024
SMALLEST_AFFORDED_REPLY = 8192  # with less the account is as good as empty
UNKNOWN_MODELS_CAP = 32_768
HIGHEST_OWN_CAP = 131_072  # of a model that allows more, so that a reply without end stays cheap
MARGIN = 1.1
_ABOUT_RETURNED_DATA = r"signature|encrypted.content|reasoning.details|extra_content|of type 'reasoning'|Item with id"
_ABOUT_RESPONSES = r"/responses|Responses API"


class RequestAdapter:
    """What one server has turned out to accept, and the maker of requests that fit that."""

    def __init__(
        self, endpoint: Endpoint, models: Models, home: Path, window: Window, say: Callable[[str], None]
    ) -> None:
        self._endpoint, self._models, self._home, self._window, self._say = endpoint, models, home, window, say
        # What is given up counts as refused only once a request without it has passed.
        self._refused = self._proven = remembered(home, endpoint.name)
        self._afforded = 0  # the longest reply that the balance allows, if the server has said
        self._returned = ReturnedData()
        self._is_blind = self._is_proven_blind = is_blind(endpoint.model)
        self.has_tools_as_text = models.tools_as_text
        self.takes_grammar = self.wants_long_cache = False
        self._margin = MARGIN
        # All these are of the last body.
        self._request = Request("", ())
        self._sent: Body = {}
        self._unshown = False  # it had pictures, which were left out
        self.reply_tokens_sent = 0
        self.estimated_tokens = 0

    @property
    def endpoint(self) -> Endpoint:
        """With the dialect that the server has turned out to want."""
        given = self._endpoint
        if not given.may_change_dialect or f"dialect {given.dialect}" not in self._refused.parts:
            return given
        return replace(given, dialect="chat_completions" if given.dialect == "responses" else "responses")

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.endpoint.dialect)

    @property
    def has_long_cache(self) -> bool:
        return self.wants_long_cache and "ttl" not in self._refused.parts

    def body(self, request: Request) -> bytes:
        endpoint = self.endpoint
        if self._is_blind:
            request = self._without_images(request)
        self._request = request
        request = self._with_tools_as_taken(request)
        request = self._returned.only_own(request, endpoint, binds_thinking(endpoint))
        body = self._encoded(request, self._reply_cap)
        self.estimated_tokens = _estimate(request, len(body))
        if self._reply_tokens == self.reply_tokens_sent:
            return body
        return self._encoded(request, self._reply_tokens)

    def accepted(self, reply: AssistantMessage) -> AssistantMessage:
        """The reply to the last body, marked with its origin. What that body did without is now remembered."""
        if self._refused != self._proven:
            self._tell_given_up()
            self._proven = self._refused
            remember(self._home, self._endpoint.name, self._refused)
        if self._is_blind and self._unshown:
            self._is_proven_blind = True
            self._say(t("provider.blind", model=self._endpoint.model))
        return self._returned.signed(reply, self.endpoint)

    def forget_unproven(self) -> None:
        """After a request that failed whatever was given up for it."""
        self._refused, self._is_blind = self._proven, self._is_proven_blind

    def use_tools_as_text(self) -> None:
        if not self.has_tools_as_text:
            self.has_tools_as_text = True
            self._say(t("provider.tools_as_text", model=self._endpoint.model))

    def note_count(self, tokens: int) -> None:
        """The last body's real size. Too high an estimate would leave a nearly full context no room for its reply."""
        if tokens:
            self._margin = MARGIN * min(max(tokens / self.estimated_tokens, 0.5), 2)

    def mends(self, error: ModelError) -> bool:
        """Whether the next body will differ from the last in the way that this error asks for."""
        refusal = error.refusal
        match error.fault:
            case Fault.TOO_LONG:
                return self._makes_room(refusal)
            case Fault.CAP_TOO_HIGH if self._is_below_cap_sent(refusal.tokens):
                self._refused = replace(self._refused, reply_cap=refusal.tokens)
                return True
            case Fault.MONEY if refusal.tokens >= SMALLEST_AFFORDED_REPLY and self._is_below_cap_sent(refusal.tokens):
                self._afforded = refusal.tokens
                self._say(t("provider.low_balance", tokens=f"{refusal.tokens:,}"))
                return True
            case Fault.REJECTED | Fault.CAP_TOO_HIGH if refusal.status:
                return (
                    self._gives_up_something(refusal) or self._tries_lower_cap(refusal) or self._tries_without_images()
                )
        return False

    def _tries_lower_cap(self, refusal: Refusal) -> bool:
        """The last resort, for words that are not known. A guess that does not help is not remembered."""
        from nexforge.providers.server_errors import round_numbers_in

        lower = [number for number in round_numbers_in(refusal.words) if number < self.reply_tokens_sent]
        if not lower or refusal.status not in (400, 422):
            return False
        self._refused = replace(self._refused, reply_cap=max(lower))
        return True

    def _tries_without_images(self) -> bool:
        """A picture stays in the history, so a refusal of it in unknown words would come again and again."""
        has_images = bool(_images_in(self._request))
        self._is_blind |= has_images
        return has_images

    def _is_below_cap_sent(self, tokens: int) -> bool:
        return tokens < self.reply_tokens_sent or not self.reply_tokens_sent

    def _makes_room(self, refusal: Refusal) -> bool:
        """Whether asking for a shorter reply may help, since servers count that too."""
        self._window.note_refused(refusal.tokens, self.estimated_tokens, refusal.is_lasting)
        if self.estimated_tokens >= refusal.tokens:
            return False
        if self._reply_tokens >= self.reply_tokens_sent > SMALLEST_REPLY_TOKENS:
            self._margin *= 1.5  # the estimate was too low
        return self._reply_tokens < self.reply_tokens_sent

    def _gives_up_something(self, refusal: Refusal) -> bool:
        from nexforge.providers.server_errors import NO_TOOLS
        from nexforge.providers.tool_schemas import refused_schemas

        words, refused = refusal.words, self._refused.parts
        if re.search("image|multimodal|vision", words, re.IGNORECASE) and self._tries_without_images():
            return True
        if "tools" in self._sent and NO_TOOLS.search(words):
            self.use_tools_as_text()
            return True
        if self._wants_other_dialect(refusal):
            parts = {f"dialect {self._endpoint.dialect}"}
        elif re.search(_ABOUT_RETURNED_DATA, words, re.IGNORECASE) and self._returned.gives_up_sent():
            return True
        else:
            schemas = refused_schemas(words, self._request.tools, refused) if "tools" in self._sent else set()
            parts = schemas or {self.dialect.refused_part(words, self._sent)} - {""}
        self._refused = replace(self._refused, parts=refused | parts)
        return not parts <= refused

    def _wants_other_dialect(self, refusal: Refusal) -> bool:
        if not self._endpoint.may_change_dialect or self.endpoint != self._endpoint:
            return False
        if self._endpoint.dialect == "responses":
            return refusal.status in (404, 405)
        return bool(re.search(_ABOUT_RESPONSES, refusal.words))

    def _tell_given_up(self) -> None:
        """Only fields and the cap. Another dialect or a plainer schema changes nothing for the user."""
        fields = sorted(part for part in self._refused.parts - self._proven.parts if " " not in part)
        if fields:
            self._say(t("provider.field_dropped", fields=", ".join(fields)))
        if self._refused.reply_cap != self._proven.reply_cap:
            self._say(t("provider.cap_lowered", tokens=f"{self._refused.reply_cap:,}"))

    @property
    def _reply_cap(self) -> int:
        """0 leaves it to the server."""
        chosen = self._models.max_output_tokens
        is_optional = self._endpoint.traits.reserves_cap and self._endpoint.dialect != "anthropic"
        known = reply_cap_of(self._endpoint)
        wanted = chosen or 0
        if not chosen and not is_optional:
            wanted = min(known or UNKNOWN_MODELS_CAP, HIGHEST_OWN_CAP)
        limits = (wanted, known if wanted else 0, self._refused.reply_cap, self._afforded)
        return min(filter(None, limits), default=0)

    @property
    def _reply_tokens(self) -> int:
        room = max(self._window.tokens - round(self.estimated_tokens * self._margin), SMALLEST_REPLY_TOKENS)
        return min(self._reply_cap, room)

    def _encoded(self, request: Request, reply_tokens: int) -> bytes:
        thinking = self._models.reasoning_effort if self._models.thinking else "off"
        options = Options(thinking, reply_tokens, self._refused.parts, self.wants_long_cache)
        self._sent = self.dialect.body(request, self.endpoint, options)
        self.reply_tokens_sent = reply_tokens
        return msgspec.json.encode(self._sent)

    def _with_tools_as_taken(self, request: Request) -> Request:
        if self.has_tools_as_text:
            from nexforge.providers.text_tools import with_tools_as_text

            return with_tools_as_text(request, self.takes_grammar)
        if not self._refused.parts:
            return request
        from nexforge.providers.tool_schemas import as_taken, left_out

        if names := left_out(request.tools, self._refused.parts):
            self._say(t("provider.tools_left_out", names=", ".join(names)))
        return replace(request, tools=as_taken(request.tools, self._refused.parts))

    def _without_images(self, request: Request) -> Request:
        self._unshown = bool(_images_in(request))
        why = "Not shown, since you cannot be sent images"
        return replace(request, messages=[without_images(message, why) for message in request.messages])


def _images_in(request: Request) -> list[str]:
    return [image.data for each in request.messages for image in images_of(each)]


def _estimate(request: Request, body_bytes: int) -> int:
    images = _images_in(request)
    text_bytes = body_bytes - len(request.grammar) - sum(map(len, images))
    return round(text_bytes / BYTES_PER_TOKEN) + TOKENS_PER_IMAGE * len(images)
