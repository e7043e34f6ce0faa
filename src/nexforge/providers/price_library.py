"""A model's prices and window from genai-prices. That is slow to load, so an answer is kept for the day."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from nexforge.base.storage import read_or_empty, write_json
from nexforge.config.presets import PRESETS
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.rates import Rates

# Our names for the library's.
_PRICES = {
    "input_cache_miss": "input_mtok",
    "output": "output_mtok",
    "input_cache_hit": "cache_read_mtok",
    "input_cache_write": "cache_write_mtok",
}


class Listing(Struct, frozen=True):
    """What the library has on one model. It is empty for an unknown one."""

    tiers: tuple[Rates, ...] = ()
    window: int = 0


class _Kept(Struct):
    version: Literal[1] = 1
    day: str = ""
    models: dict[str, Listing] = {}


def listing_of(endpoint: Endpoint, home: Path) -> Listing:
    file, now = home / "listings.json", datetime.now(UTC)
    kept = read_or_empty(file, _Kept)
    if kept.day != now.date().isoformat():
        kept = _Kept(day=now.date().isoformat())
    if endpoint.name not in kept.models:
        kept.models[endpoint.name] = _looked_up(endpoint, now)
        with contextlib.suppress(OSError):
            write_json(file, kept)
    return kept.models[endpoint.name]


def _looked_up(endpoint: Endpoint, now: datetime) -> Listing:
    """The price at this server, or else the maker's. A name such as `maker/model` is one of OpenRouter's."""
    from genai_prices import Usage, calc_price

    name = endpoint.model.removeprefix("models/")
    for url in (endpoint.base_url, PRESETS["openrouter"].base_url if "/" in name else None):
        with contextlib.suppress(LookupError):
            found = calc_price(Usage(), name, provider_api_url=url, genai_request_timestamp=now)
            return Listing(_tiers(found.model_price), found.model.context_window or 0)
    return Listing()


def _tiers(listed: Any) -> tuple[Rates, ...]:
    all_prices = {ours: getattr(listed, theirs) for ours, theirs in _PRICES.items()}
    prices = {name: price for name, price in all_prices.items() if price is not None}
    if "input_cache_miss" not in prices or "output" not in prices:
        return ()
    starts = sorted({0, *(tier.start for price in prices.values() for tier in getattr(price, "tiers", ()))})
    tiers = []
    for start in starts:
        rates = {name: _above(start, price) for name, price in prices.items()}
        tiers.append(Rates(**rates, above=start))
    return tuple(tiers)


def _above(start: int, price: Any) -> float:
    """A price is a number, or a base with tiers."""
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price))
