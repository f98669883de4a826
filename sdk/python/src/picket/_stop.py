"""Finds the reason to stop in an error, however a framework or a driver has wrapped it."""

import re
from collections import deque
from collections.abc import Iterator

from ._errors import FENCED_CODES, FencedError, OutcomeUnknownError, PicketError

_REJECTION = re.compile(r"picket: (\w+): ([^\n]*)")
_DENIAL = re.compile(
    r"Policy \\?'picket-\w+\\?' with binding \S+ denied request: picket: (\w+): ([^\"\n]*)"
)


def stop_reason(error: BaseException) -> PicketError | None:
    """Return the reason in `error` why the work must stop and not be retried, or None.

    It looks through causes, contexts, exception groups and attributes. A reason is a rejection,
    also in a driver's own error, or `epoch_moved`: these are a `FencedError`, and are preferred.
    Otherwise it is an unknown outcome, or the refusal `unreconciled`.
    """
    doubt = None
    for each in _wrapped(error):
        if isinstance(each, FencedError):
            return each
        if not isinstance(each, PicketError):
            if rejected := driver_rejection(each):
                return rejected
        elif doubt is None and _leaves_doubt(each):
            doubt = each
    return doubt


def stop_on_final(_context: object, error: Exception) -> str:
    """A `failure_error_function` for OpenAI Agents, which otherwise asks the model to try again.

    Whatever has a `stop_reason` ends the run with it. The model is told of any other error.
    """
    if reason := stop_reason(error):
        raise reason
    return f"The tool failed: {error}"


def _leaves_doubt(error: PicketError) -> bool:
    unknown = error.outcome_unknown or isinstance(error, OutcomeUnknownError)
    return unknown or error.code == "unreconciled"


def _wrapped(error: BaseException) -> Iterator[BaseException]:
    """Yield an error and all that it holds, outermost first and each once."""
    queue, seen = deque([error]), {id(error)}
    while queue:
        yield (each := queue.popleft())
        # A group's exceptions are among its args.
        for value in (each.__cause__, each.__context__, *each.args, *vars(each).values()):
            for inner in value if isinstance(value, list | tuple) else (value,):
                if isinstance(inner, BaseException) and id(inner) not in seen:
                    seen.add(id(inner))
                    queue.append(inner)


def driver_rejection(error: BaseException) -> FencedError | None:
    if "PK403" in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None)):
        match = _REJECTION.search(str(error))
    elif getattr(error, "sqlite_errorname", None) == "SQLITE_CONSTRAINT_TRIGGER":
        match = _REJECTION.match(str(error))
    else:  # Kubernetes has only the text
        match = _DENIAL.search(str(error))
    return FencedError(match[1], match[2]) if match and match[1] in FENCED_CODES else None
