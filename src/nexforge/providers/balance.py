"""DeepSeek's account balance."""

import re
from decimal import Decimal

import msgspec
from msgspec import Struct

from nexforge.events import Balance

_SYMBOLS = {"CNY": "¥", "USD": "$"}
_AMOUNT = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")


class _Entry(Struct):
    currency: str = ""
    total_balance: str | float | None = None


class _Account(Struct):
    balance_infos: list[_Entry]


def parse_balance(body: bytes) -> Balance | None:
    """None when it is unreadable. The account is empty only when every entry is a number and none is above zero."""
    try:
        entries = msgspec.json.decode(body, type=_Account).balance_infos
    except (ValueError, RecursionError):
        return None
    amounts = [(entry.currency, _amount(entry.total_balance)) for entry in entries]
    readable = [(currency, amount) for currency, amount in amounts if amount is not None]
    funded = [(currency, amount) for currency, amount in readable if amount > 0]
    if not funded and (not readable or len(readable) < len(entries)):
        return None
    shown = (f"{_SYMBOLS.get(currency, currency)}{amount:,.2f}" for currency, amount in funded or readable[:1])
    return Balance(" ".join(shown), empty=not funded)


def _amount(written: str | float | None) -> Decimal | None:
    text = re.sub(r"[¥￥$\s]", "", str(written))
    return Decimal(text.replace(",", "")) if _AMOUNT.fullmatch(text) else None
