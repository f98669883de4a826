"""What fenced transactions have in common, whichever driver runs them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import FencedError, OutcomeUnknownError, PicketError, RefusedError, refusal
from ._lease import Lease

_REJECTION = re.compile(r"picket: (\w+): ([^\n]*)")

# PostgreSQL runs a held cursor when its transaction commits, and this one fails. So no COMMIT
# succeeds until the cursor is closed, and closing it fails if the transaction has ended.
_COMMIT_REFUSED = "picket refuses a COMMIT inside a fenced transaction"
GUARD = (
    "DECLARE picket_guard CURSOR WITH HOLD FOR "
    f"SELECT pg_catalog.current_setting('{_COMMIT_REFUSED}')"
)
UNGUARD = "CLOSE picket_guard"


def sqlstate(error: object) -> object:
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):  # SQLAlchemy, its adapters and Django wrap the driver's error
        if error is None:
            return
        yield error
        error = error.__cause__


def rejection(error: BaseException) -> PicketError | None:
    for cause in _causes(error):
        if sqlstate(cause) in ("PK403", "PK503") and (match := _REJECTION.search(str(cause))):
            return refusal(match[1], match[2])
    return None


def check_key(key: str | None) -> None:
    """To the database an empty key is no key, and the work would be applied every time."""
    if key == "":
        raise RefusedError("invalid", "The key is empty. Give a name for the work, or None.")


def aborted() -> RefusedError:
    """PostgreSQL answers COMMIT in a failed transaction with a rollback, and no error."""
    return RefusedError("invalid", "The block caught a database error, so nothing was committed.")


def ended_early() -> RefusedError:
    return RefusedError(
        "invalid",
        "The block committed or rolled back by itself, so its work was undone. "
        "It is committed as it ends; raise an exception to roll it back.",
    )


@contextmanager
def unguarding() -> Iterator[None]:
    """Say why `UNGUARD`, which is sent inside this block, failed."""
    try:
        yield
    except Exception as error:
        states = [sqlstate(cause) for cause in _causes(error)]
        if "25P02" in states:  # in_failed_sql_transaction
            raise aborted() from None
        if "34000" in states:  # invalid_cursor_name
            raise ended_early() from None
        raise


async def explain(
    lease: Lease, error: Exception, key: str | None, *, broken: bool, committing: bool
) -> PicketError | None:
    """Return the error to raise in place of the database's, if it concerns the fence."""
    if rejected := rejection(error):
        if lease.supervises and rejected.code == "stale_or_unknown_epoch":
            # No target knows a supervising grant, so this says nothing about the lease.
            detail = "A supervising grant cannot write. Delegate the scope, and use the child."
            return FencedError("out_of_scope", detail)
        if rejected.code != "receiver_held":
            return lease._explain(rejected)
        await lease._held_somewhere(rejected)  # the row may lie outside the lease's scope
        return rejected
    if any(_COMMIT_REFUSED in str(cause) for cause in _causes(error)):
        return ended_early()
    if not broken:
        return None
    # A hold terminates a connection that is paused in a transaction, but so does a restart.
    if lost := await lease._confirm():
        return FencedError(lost.code, lost.detail, committing, lease.scope, key)
    if committing:
        detail = "The connection to the database broke during the commit."
        return OutcomeUnknownError("unavailable", detail, True, lease.scope, key)
    return None
