"""The replies that an `Operator` returns: the API's JSON, with times as RFC 3339 text.

GET /openapi.json describes every field. A reply may have more fields than are listed here.
"""

from typing import Any, Literal, NotRequired, TypedDict

Row = dict[str, str | None]


class Receiver(TypedDict):
    name: str
    kind: str
    state: str
    detail: NotRequired[str]


class Outstanding(TypedDict):
    kind: str
    id: str
    state: str
    key: NotRequired[str]
    scope: NotRequired[str]
    detail: NotRequired[str]


class Coverage(TypedDict):
    summary: list[str]
    gaps: int
    unknown: NotRequired[bool]
    nearest: NotRequired[str]


class Hold(TypedDict):
    scope: NotRequired[str]
    executor: NotRequired[str]
    epoch: int
    reason: str
    by: str
    requested_at: str
    ended_grants: int
    containment: Literal["full", "partial"]
    witnessed: bool
    targets: list[Receiver]
    outstanding: list[Outstanding]
    coverage: NotRequired[Coverage]


class Holder(TypedDict):
    scope: str
    executor: str
    epoch: int
    granted_at: str
    expires_at: str
    job: NotRequired[str]
    attempt: NotRequired[int]
    also: NotRequired[list[str]]
    supervise: NotRequired[bool]
    parent: NotRequired[int]


class Waiter(TypedDict):
    id: str
    executor: str
    scope: str
    since: str
    needs_activation: bool
    action: NotRequired[str]
    also: NotRequired[list[str]]
    blocked_by: NotRequired[str]


class Scope(TypedDict):
    scope: str
    state: Literal["vacant", "open", "held"]
    epoch: int
    holder: Holder | None
    beneath: NotRequired[list[Holder]]
    waiters: list[Waiter]
    holds: NotRequired[list[Hold]]
    outstanding: list[Outstanding]
    truncated: NotRequired[bool]


class Request(TypedDict):
    """One exact write. Without `target` it goes to the built-in documents."""

    target: NotRequired[str]
    method: str
    path: str
    content_type: NotRequired[str]
    if_match: NotRequired[str]
    body: NotRequired[str]


class Approval(TypedDict):
    action: str
    scope: str
    request: Request
    state: str
    reason: str
    expires_at: str
    approved_by: NotRequired[str]
    claimed_by: NotRequired[str]
    proposed_by: NotRequired[str]
    digest: NotRequired[str]
    decision: NotRequired[str]
    detail: NotRequired[str]
    resolved_by: NotRequired[str]
    activated_by: NotRequired[str]
    epoch: NotRequired[int]
    body_omitted: NotRequired[bool]


class ApprovalList(TypedDict):
    approvals: list[Approval]
    next: NotRequired[str]


class Preview(TypedDict):
    """Unless `compared`, the absence of `current` and `proposed` means nothing."""

    approval: Approval
    applicable: bool
    obstacle: NotRequired[str]
    compared: bool
    current: NotRequired[str]
    proposed: NotRequired[str]
    revision: NotRequired[int]
    epoch: int
    displaces: NotRequired[str]
    blocked: NotRequired[str]


class Effect(TypedDict):
    id: str
    key: str
    scope: str
    state: Literal["open", "done", "failed", "unknown"]
    executor: str
    epoch: int
    began_at: str
    description: NotRequired[str]
    result: NotRequired[Any]


class Change(TypedDict):
    target: str
    resource: str
    scope: str
    epoch: int
    executor: str
    time: str
    transaction: str
    op: Literal["insert", "update", "delete"]
    key: Row
    old: Row | None
    new: Row | None
    undone_by: NotRequired[int]


class ChangeCount(TypedDict):
    target: str
    resource: str
    inserts: int
    updates: int
    deletes: int


class Unreadable(TypedDict):
    target: str
    detail: str


class Unrecorded(TypedDict):
    target: str
    resource: NotRequired[str]
    detail: str


class ChangeList(TypedDict):
    """One page. The changes are whole only if `unreadable` and `unrecorded` are empty."""

    changes: list[Change]
    next: str
    more: bool
    counts: NotRequired[list[ChangeCount]]
    unreadable: list[Unreadable]
    unrecorded: list[Unrecorded]


class Conflict(TypedDict):
    resource: str
    detail: str
    key: NotRequired[Row]
    left: NotRequired[Row]
    now: NotRequired[Row]


class UndoPart(TypedDict):
    target: str
    state: str
    detail: NotRequired[str]
    counts: list[ChangeCount]
    conflicts: list[Conflict]
    conflict_count: int
    skipped_count: NotRequired[int]


class Undo(TypedDict):
    id: str
    state: Literal["running", "planned", "done", "refused", "failed"]
    plan: NotRequired[str]
    scopes: list[str]
    blocked: NotRequired[str]
    epoch: NotRequired[int]
    parts: list[UndoPart]
    effects: list[Effect]
    unrecorded: list[Unrecorded]
    code: NotRequired[str]
    detail: NotRequired[str]


class Event(TypedDict):
    seq: int
    time: str
    kind: str
    actor: str
    scope: NotRequired[str]
    code: NotRequired[str]
    epoch: NotRequired[int]
    executor: NotRequired[str]
    subject: NotRequired[str]
    state: NotRequired[str]
    reason: NotRequired[str]
    detail: NotRequired[str]
    target: NotRequired[str]
    key: NotRequired[str]
    count: NotRequired[int]


class EventList(TypedDict):
    events: list[Event]
    next: int
