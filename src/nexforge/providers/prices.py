"""What a request cost. The server's own figure wins; then come the user's prices, our own file, and the library."""

import functools
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from nexforge.config.loading import Config
from nexforge.config.settings import Price
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.rates import Rates, tier_for
from nexforge.providers.token_counts import TokenCounts

CACHED_TOKENS_PER_TOKEN = 10  # toward a token limit, since a cache hit costs about a tenth


@functools.cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("prices.toml").read_text(encoding="utf-8"))


def now() -> datetime:
    return datetime.now(UTC)


def is_peak(moment: datetime) -> bool:
    utc = moment.astimezone(UTC)
    return utc.weekday() < 5 and any(start <= utc.hour < end for start, end in _table()["peak_hours"])


def end_of_peak(moment: datetime) -> datetime:
    hour = moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    while is_peak(hour):
        hour += timedelta(hours=1)
    return max(hour, moment)


def cost_of(counts: TokenCounts, endpoint: Endpoint, config: Config) -> float | None:
    """None when no price is known."""
    if counts.stated_cost is not None:
        return counts.stated_cost
    rates = rates_for(endpoint, config, is_peak(now()), counts.prompt)
    return rates.cost(counts) if rates else None


def tokens_toward_limit(counts: TokenCounts) -> int:
    """For a request with no known cost."""
    return counts.prompt - counts.cached + counts.cached // CACHED_TOKENS_PER_TOKEN + counts.output


def is_priced(endpoint: Endpoint, config: Config) -> bool:
    return rates_for(endpoint, config, at_peak=True) is not None


def varies_by_hour(endpoint: Endpoint, config: Config) -> bool:
    return rates_for(endpoint, config, at_peak=True) != rates_for(endpoint, config, at_peak=False)


def rates_for(endpoint: Endpoint, config: Config, at_peak: bool, prompt_tokens: int = 0) -> Rates | None:
    """A price that the user declared holds at all hours, and replaces only what it names."""
    declared, entry = config.settings.models.pricing, _entry_for(endpoint.model)
    names = [endpoint.model.lower(), *entry.get("names", ()), entry.get("short_name")]
    price = next((declared[name] for name in names if name in declared), Price())
    given = {name: rate for name, rate in asdict(price).items() if rate is not None}
    is_whole = "input_cache_miss" in given and "output" in given
    if endpoint.free:
        return Rates(**{"input_cache_miss": 0, "output": 0, **given})
    if entry:
        known = own_rates(endpoint.model, at_peak, prompt_tokens)
    elif is_whole:
        return Rates(**given)
    else:
        from nexforge.providers.price_library import listing_of

        known = tier_for(prompt_tokens, listing_of(endpoint, config.places.home).tiers)
    return known and replace(known, **given)


def own_rates(model: str, at_peak: bool, prompt_tokens: int = 0) -> Rates | None:
    """From `prices.toml`."""
    entry = _entry_for(model)
    factor = 1 if at_peak else entry.get("off_peak_factor", 1)
    tiers = []
    for tier in entry.get("tiers", ()):
        converted = {name: rate * factor for name, rate in tier.items() if name != "above"}
        tiers.append(tier | converted)
    return tier_for(prompt_tokens, msgspec.convert(tiers, list[Rates]))


def _entry_for(model: str) -> dict[str, Any]:
    return next((entry for entry in _table()["model"] if model.lower() in entry["names"]), {})
