"""A reading that is too old says nothing of the context as it is now."""

import time

FRESH_SECONDS = 60


def is_fresh(stamp: float | str | None) -> bool:
    """Unix seconds, or a time in ISO 8601 and UTC."""
    oldest = int(time.time()) - FRESH_SECONDS
    if isinstance(stamp, str):
        return stamp >= time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(oldest))
    return stamp is not None and stamp >= oldest
