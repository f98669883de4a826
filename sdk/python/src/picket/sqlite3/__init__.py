"""Fenced transactions for the standard library's sqlite3. It never contacts the server.

It does what the Go package sqlitefence does, and they find each other's receipts. Whoever can write
the file can bypass the fence: it stops stale and mistaken workers, not hostile ones.
"""

from ._approved import apply, request
from ._transaction import savepoint, transaction

__all__ = ["apply", "request", "savepoint", "transaction"]
