import pytest

import picket

HELD = picket.FencedError("receiver_held", "Stop.")


def raised_from(cause):
    error = RuntimeError("a framework's")
    error.__cause__ = cause
    return error


def raised_during(context):
    error = KeyError("a handler's")
    error.__context__, error.__suppress_context__ = context, True
    return error


def with_attribute(inner):
    error = ValueError("a driver's")
    error.orig = inner
    return error


def in_group(inner):
    return BaseExceptionGroup("tasks", [KeyboardInterrupt(), inner])


WRAPPERS = [raised_from, raised_during, with_attribute, in_group, RuntimeError]


@pytest.mark.parametrize(
    "reason",
    [
        HELD,
        picket.FencedError("epoch_moved", "Stop."),
        picket.OutcomeUnknownError("unavailable", "No answer.", True),
        picket.RefusedError("unreconciled", "Resolve it."),
    ],
)
def test_a_reason_is_found_at_any_depth(reason):
    error = reason
    for wrap in WRAPPERS * 20:
        error = wrap(error)
        assert picket.stop_reason(error) is reason
    with pytest.raises(type(reason), match=reason.code):
        picket.stop_on_final(None, error)


def test_what_may_be_retried_or_only_quotes_a_rejection_is_no_reason():
    for inner in [
        picket.BusyError("scope_busy", "Wait."),
        picket.UnreachableError("receiver_sealed", "Wait."),
        picket.RefusedError("precondition_failed", "Read it again."),
        ValueError("picket: receiver_held: a title that a user typed."),
    ]:
        error = in_group(raised_from(inner))
        inner.__context__ = error  # a cycle
        assert picket.stop_reason(error) is None


def test_a_rejection_is_preferred_to_a_doubt():
    doubt = picket.RefusedError("unreconciled", "Resolve it.")
    assert picket.stop_reason(ExceptionGroup("tasks", [doubt, raised_from(HELD)])) is HELD
