"""JSON that keeps every number's value: what a float would change is a Decimal."""

import json
import re
import secrets
import sys
from decimal import Decimal
from typing import Any


def _integer(text: str) -> int | Decimal:
    limit = sys.get_int_max_str_digits()
    return Decimal(text) if 0 < limit < len(text) else int(text)


def _fraction(text: str) -> float | Decimal:
    near, exact = float(text), Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


def loads(data: bytes) -> Any:
    return json.loads(data, parse_int=_integer, parse_float=_fraction)


def dumps(value: object) -> bytes:
    # The encoder cannot emit raw text, so a Decimal travels as a marked string and is unquoted.
    mark = secrets.token_hex(16)

    def marked(item: object) -> str:
        if not isinstance(item, Decimal):
            raise TypeError(f"{type(item).__name__} is not JSON")
        if not item.is_finite():
            raise ValueError(f"{item} is not a JSON number")
        return f"{mark}{item}"

    text = json.dumps(
        value, default=marked, allow_nan=False, ensure_ascii=False, separators=(",", ":")
    )
    if mark in text:
        text = re.sub(f'"{mark}([^"]*)"', r"\1", text)
    return text.encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape
