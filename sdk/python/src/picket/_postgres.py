"""What PostgreSQL's errors mean for a lease, whichever driver raised them."""

import re

from ._errors import FencedError, OutcomeUnknownError, PicketError, RefusedError, refusal
from ._lease import Lease

_REJECTION = re.compile(r"picket: (\w+): ([^\n]*)")


def sqlstate(error: object) -> object:
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)


def _rejection(error: BaseException | None) -> PicketError | None:
    for _ in range(8):  # SQLAlchemy and its adapters wrap the driver's error
        if error is None:
            break
        if sqlstate(error) in ("PK403", "PK503") and (match := _REJECTION.search(str(error))):
            return refusal(match[1], match[2])
        error = error.__cause__
    return None


def check_key(key: str | None) -> None:
    """To the database an empty key is no key, and the work would be applied every time."""
    if key == "":
        raise RefusedError("invalid", "The key is empty. Give a name for the work, or None.")


def aborted() -> RefusedError:
    """PostgreSQL answers COMMIT in a failed transaction with a rollback, and no error."""
    return RefusedError("invalid", "The block caught a database error, so nothing was committed.")


async def explain(
    lease: Lease, error: Exception, key: str | None, *, broken: bool, committing: bool
) -> PicketError | None:
    """Return the error to raise in place of the database's, if it concerns the fence."""
    if rejection := _rejection(error):
        if lease.supervises and rejection.code == "stale_or_unknown_epoch":
            # No target knows a supervising grant, so this says nothing about the lease.
            detail = "A supervising grant cannot write. Delegate the scope, and use the child."
            return FencedError("out_of_scope", detail)
        if rejection.code != "receiver_held":
            return lease._explain(rejection)
        await lease._held_somewhere(rejection)  # the row may lie outside the lease's scope
        return rejection
    if not broken:
        return None
    # A hold terminates a connection that is paused in a transaction, but so does a restart.
    if lost := await lease._confirm():
        return FencedError(lost.code, lost.detail, committing, lease.scope, key)
    if committing:
        detail = "The connection to the database broke during the commit."
        return OutcomeUnknownError("unavailable", detail, True, lease.scope, key)
    return None
