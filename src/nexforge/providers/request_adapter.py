"""Makes a request that its server takes, and gives up what the server turns out to refuse."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from nexforge.config.settings import Models
from nexforge.providers.anthropic_body import CONCESSIONS, anthropic_body
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import NO_TOOLS
from nexforge.providers.messages import Message, Request, UserMessage
from nexforge.providers.request_body import OPTIONAL_FIELDS, request_body
from nexforge.providers.text_tools import with_tools_as_text
from nexforge.providers.window import Window
from nexforge.wording import t

BYTES_PER_TOKEN = 3.5
TOKENS_PER_IMAGE = 1500
SMALLEST_REPLY_TOKENS = 1024
MARGIN = 1.1
_BLIND_MODELS = ("deepseek-v4-pro",)


class RequestAdapter:
    """What one server has turned out to accept, and the maker of requests that fit that."""

    def __init__(self, endpoint: Endpoint, models: Models, window: Window, say: Callable[[str], None]) -> None:
        self._endpoint, self._models, self._window, self._say = endpoint, models, window, say
        self._refused: set[str] = set()
        self._is_blind = endpoint.model.startswith(_BLIND_MODELS)
        self.has_tools_as_text = models.tools_as_text
        self.takes_grammar = False
        self._fields_sent: set[str] = set()
        self._images_sent = 0
        self._margin = MARGIN
        self._reply_tokens_sent = 0
        self.estimated_tokens = 0  # of the last body

    def body(self, request: Request) -> bytes:
        if self.has_tools_as_text:
            request = with_tools_as_text(request, self.takes_grammar)
        if self._is_blind:
            request = replace(request, messages=[self._without_images(message) for message in request.messages])
        images = [image for each in request.messages if isinstance(each, UserMessage) for image in each.images]
        self._images_sent = len(images)
        body = self._encoded(request, self._models.max_output_tokens)
        text_bytes = len(body) - len(request.grammar) - sum(len(image.data) for image in images)
        self.estimated_tokens = round(text_bytes / BYTES_PER_TOKEN) + TOKENS_PER_IMAGE * len(images)
        return body if self._reply_tokens == self._reply_tokens_sent else self._encoded(request, self._reply_tokens)

    def use_tools_as_text(self) -> None:
        if not self.has_tools_as_text:
            self.has_tools_as_text = True
            self._say(t("provider.tools_as_text", model=self._endpoint.model))

    def note_count(self, tokens: int) -> None:
        """The last body's real size. Too high an estimate would leave a nearly full context no room for its reply."""
        if tokens:
            self._margin = MARGIN * min(max(tokens / self.estimated_tokens, 0.5), 2)

    def makes_room(self, stated_window: int) -> bool:
        """After a refusal for length: whether asking for a shorter reply may help, since servers count that too."""
        self._window.note_refused(stated_window, self.estimated_tokens)
        if self.estimated_tokens >= stated_window:
            return False
        if self._reply_tokens >= self._reply_tokens_sent > SMALLEST_REPLY_TOKENS:
            self._margin *= 1.5  # the estimate was too low
        return self._reply_tokens < self._reply_tokens_sent

    def gives_up_field_for(self, cause: str) -> bool:
        """After any other refusal: whether something that it names can be left out."""
        if self._images_sent and any(word in cause.lower() for word in ("image", "multimodal", "vision")):
            self._is_blind = True
            return True
        if "tools" in self._fields_sent and NO_TOOLS.search(cause):
            self.use_tools_as_text()
            return True
        if self._endpoint.dialect == "anthropic":
            fresh = [name for word, name in CONCESSIONS.items() if word in cause and name not in self._refused]
            named = set(fresh[:1])
        else:
            named = {name for name in OPTIONAL_FIELDS if name in self._fields_sent and name in cause}
        if not named or self._endpoint.dialect == "deepseek":
            return False
        self._refused |= named
        if named != {"adaptive"}:  # it still thinks
            self._say(t("provider.field_dropped", fields=", ".join(sorted(named))))
        return True

    @property
    def _reply_tokens(self) -> int:
        room = max(self._window.tokens - round(self.estimated_tokens * self._margin), SMALLEST_REPLY_TOKENS)
        return min(self._models.max_output_tokens, room)

    def _encoded(self, request: Request, reply_tokens: int) -> bytes:
        build = anthropic_body if self._endpoint.dialect == "anthropic" else request_body
        body = build(request, self._endpoint, replace(self._models, max_output_tokens=reply_tokens), self._refused)
        self._fields_sent, self._reply_tokens_sent = set(body), reply_tokens
        return msgspec.json.encode(body)

    def _without_images(self, message: Message) -> Message:
        if not (isinstance(message, UserMessage) and message.images):
            return message
        self._say(t("provider.blind", model=self._endpoint.model))
        names = ", ".join(image.name for image in message.images)
        return UserMessage(f"{message.text}\n\n[Not shown, since you cannot be sent images: {names}]")
