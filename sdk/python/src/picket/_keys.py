import secrets
import time


def new_key() -> str:
    """A write's key or a request's id. They rise with time, so they are stored side by side."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"
