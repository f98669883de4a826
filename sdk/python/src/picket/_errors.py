"""Errors hold text and flags only, so they pickle and never carry a secret."""

FENCED_CODES = frozenset(
    {
        "receiver_held",
        "stale_or_unknown_epoch",
        "inactive_grant",
        "grant_required",
        "executor_mismatch",
        "out_of_scope",
        "grant_expired",
        "request_mismatch",
        "over_budget",
        "epoch_moved",
    }
)
UNREACHABLE_CODES = frozenset({"unavailable", "rate_limited", "receiver_sealed"})


class PicketError(Exception):
    """A refusal or a failure. `code` is Picket's, and `detail` says what to do.

    If `outcome_unknown` is true, an attempt may have been applied: `path` and `key` then name the
    receipt or effect that tells.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        outcome_unknown: bool = False,
        path: str | None = None,
        key: str | None = None,
    ) -> None:
        # Pickle and Celery's result stores both rebuild an exception from its args.
        super().__init__(code, detail, outcome_unknown, path, key)
        self.code = code
        self.detail = detail
        self.outcome_unknown = outcome_unknown
        self.path = path
        self.key = key

    def __str__(self) -> str:
        text = f"{self.code}: {self.detail}"
        if not self.outcome_unknown:
            return text
        where = f"key {self.key!r} at {self.path!r}" if self.key else "the data"
        return f"{text} An attempt may have been applied: look up {where} before repeating it."


class BusyError(PicketError):
    """Someone else owns the scope, or it is held. Asking again later is safe."""


class UnreachableError(PicketError):
    """No server could decide. Asking again later is safe."""


# LangGraph's default policy retries an unfamiliar exception unless it is a RuntimeError.
class FinalError(PicketError, RuntimeError):
    """The base of the errors that a framework must not retry."""


class FencedError(FinalError):
    """The grant does not allow this, or has ended. Stop the work."""


class OutcomeUnknownError(FinalError):
    """A write was sent, and no answer says whether it was applied."""


class RefusedError(FinalError):
    """The request is wrong as it stands: a failed precondition, a bad token, a limit."""


def refusal(code: str, detail: str) -> PicketError:
    """Return the error for one of the server's codes."""
    if code in FENCED_CODES:
        return FencedError(code, detail)
    if code in UNREACHABLE_CODES:
        return UnreachableError(code, detail)
    if code == "scope_busy":
        return BusyError(code, detail)
    return RefusedError(code, detail)


def in_doubt(error: PicketError, path: str, key: str | None) -> PicketError:
    """Return what `error` becomes after an attempt that may have been applied."""
    kind = FencedError if isinstance(error, FencedError) else OutcomeUnknownError
    return kind(error.code, error.detail, True, path, key)
