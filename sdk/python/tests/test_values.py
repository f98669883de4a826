import pickle
from decimal import Decimal

import pytest
from celery import Celery

import picket
from picket import _json, _keys


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", 0.1),
        ("1.50e2", 150.0),
        ("9007199254740993", 9007199254740993),
        ("9007199254740993.0", Decimal("9007199254740993.0")),
        ("1e400", Decimal("1e400")),
        ("-1e-400", Decimal("-1e-400")),
        pytest.param("9" * 5000, Decimal("9" * 5000), id="5000 digits"),
        ('"\\ud800 é"', "\ud800 é"),
    ],
)
def test_json_keeps_values(text, value):
    read = _json.loads(text.encode())
    assert (read, type(read)) == (value, type(value))
    assert _json.loads(_json.dumps([read])) == [value]


@pytest.mark.parametrize("value", [float("nan"), float("inf"), Decimal("NaN"), {1, 2}])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="JSON"):
        _json.dumps({"n": value})


def test_segment_takes_only_what_a_target_would_spell_alike():
    assert picket.segment(17) == "17"
    for value in (None, True, 1.0):
        with pytest.raises(TypeError, match="text or an integer"):
            picket.segment(value)


def test_an_error_survives_pickle_and_a_result_store():
    error = picket.FencedError("receiver_held", "Stop.", True, "drafts/17", "k")
    backend = Celery(backend="cache+memory://").backend
    stored = backend.exception_to_python(backend.prepare_exception(error, "json"))
    for copy in (pickle.loads(pickle.dumps(error)), stored):
        assert (type(copy), vars(copy)) == (picket.FencedError, vars(error))
        assert "may have been applied: look up key 'k' at 'drafts/17'" in str(copy)


@pytest.mark.parametrize(
    ("kind", "retried"),
    [
        (picket.FencedError, False),
        (picket.OutcomeUnknownError, False),
        (picket.RefusedError, False),
        (picket.BusyError, True),
        (picket.UnreachableError, True),
    ],
)
def test_langgraph_retries_only_what_is_safe(kind, retried):
    from langgraph.types import RetryPolicy

    assert RetryPolicy().retry_on(kind("code", "Detail.")) is retried


def test_stop_on_final_lets_the_model_see_only_what_it_may_retry():
    assert "scope_busy" in picket.stop_on_final(None, picket.BusyError("scope_busy", "Wait."))
    for kind in (picket.FencedError, picket.OutcomeUnknownError):
        with pytest.raises(kind):
            picket.stop_on_final(None, kind("code", "Stop."))


def test_keys_rise_with_time_and_differ_within_an_instant(monkeypatch):
    keys = []
    for ms in [15, 16, 16, 2**44]:
        monkeypatch.setattr(_keys.time, "time_ns", lambda ms=ms: ms * 1_000_000)
        keys.append(_keys.new_key())
    assert keys[0] < min(keys[1:3]) < max(keys[1:3]) < keys[3]
