"""The price of a model's tokens."""

from collections.abc import Sequence

from msgspec import Struct

from nexforge.providers.caching import LONG_WRITE_PRICE
from nexforge.providers.token_counts import TokenCounts


class Rates(Struct, frozen=True):
    """USD per million tokens, for a prompt of more than `above` tokens."""

    input_cache_miss: float
    output: float
    input_cache_hit: float | None = None  # these two cost as a miss does where they have no price of their own
    input_cache_write: float | None = None
    above: int = 0

    def cost(self, counts: TokenCounts) -> float:
        miss = self.input_cache_miss
        hit = miss if self.input_cache_hit is None else self.input_cache_hit
        write = miss if self.input_cache_write is None else self.input_cache_write
        missed = counts.prompt - counts.cached - counts.cache_writes
        long_writes = counts.long_cache_writes or 0
        writing = (counts.cache_writes - long_writes) * write + long_writes * miss * LONG_WRITE_PRICE
        return (missed * miss + counts.cached * hit + writing + counts.output * self.output) / 1e6


def tier_for(prompt_tokens: int, tiers: Sequence[Rates]) -> Rates | None:
    """Many makers charge more for all of a request whose prompt is long. The tiers rise."""
    return next((tier for tier in reversed(tiers) if prompt_tokens > tier.above or not tier.above), None)
