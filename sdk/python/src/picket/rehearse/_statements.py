"""The statements around a rehearsed block.

They run inside a transaction of the driver or the ORM, which is then rolled back. So to an ORM the
block never committed: it expires its objects, and runs no commit hook. The rows are kept by a
COMMIT of their own just before, in the same transaction, so that a pooler leaves it in one session.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _postgres
from .._errors import RefusedError
from .._secret import Secret

# `send` runs a statement with values for its %s, and returns its first result.
Send = Callable[..., Any]
AsyncSend = Callable[..., Awaitable[Any]]

_MARK = "SAVEPOINT picket_rehearsal"
_BEGIN = "SELECT picket.rehearse(%s)"
_ROWS = "SELECT picket.rehearsed()"
_TAKE_BACK = "ROLLBACK TO picket_rehearsal"
_KEEP = "SELECT picket.keep_rehearsed(%s, %s)"
_COMMIT = "COMMIT AND CHAIN"


def numbered(statement: str, placeholder: str) -> str:
    """Return a statement with another driver's placeholders, such as `${}` for $1 and $2."""
    return statement % tuple(placeholder.format(i + 1) for i in range(statement.count("%s")))


def ended_early() -> RefusedError:
    detail = "The block ended its transaction, so nothing was rehearsed. Use a savepoint instead."
    return RefusedError("invalid", detail)


@contextmanager
def _reading_rows() -> Iterator[None]:
    try:
        with _postgres.unguarding():
            yield
    except Exception as error:
        rejection = _postgres.rejection(error)
        if rejection and rejection.code == "grant_required":
            raise ended_early() from None
        raise


def begin(send: Send, grant: Secret) -> None:
    send(_MARK)
    send(_BEGIN, grant.reveal())


def keep(send: Send, grant: Secret) -> None:
    with _reading_rows():
        rows = send(_ROWS)
    send(_TAKE_BACK)
    send(_KEEP, grant.reveal(), rows)
    send(_COMMIT)


async def async_begin(send: AsyncSend, grant: Secret) -> None:
    await send(_MARK)
    await send(_BEGIN, grant.reveal())


async def async_keep(send: AsyncSend, grant: Secret) -> None:
    with _reading_rows():
        rows = await send(_ROWS)
    await send(_TAKE_BACK)
    await send(_KEEP, grant.reveal(), rows)
    await send(_COMMIT)
