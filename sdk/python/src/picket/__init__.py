"""Own a scope in Picket, and be stopped at the write when you no longer do.

    with picket.own("drafts/17") as lease:
        lease.put("drafts/17", {"title": "Spring order"})

The receiver decides every write; this package keeps the lease and reports what the receiver said.
It repeats a request only under the same request id or key, and never acquires a scope again by
itself. When it cannot tell whether a write was applied, the error says so. `picket.aio` has the
same calls for asyncio.
"""

from . import change
from ._credentials import Credential
from ._documents import Document, Receipt, Written
from ._effect import Effect
from ._errors import (
    BusyError,
    FencedError,
    FinalError,
    OutcomeUnknownError,
    PicketError,
    RefusedError,
    UnreachableError,
)
from ._grants import AcquireOptions, Child, Claim, DelegateOptions
from ._operator import UndoError
from ._proposals import ProposalError
from ._scope import segment
from ._secret import Secret
from ._stop import stop_on_final, stop_reason
from ._sync import Client, Documents, Lease, Operator, adopt, own
from ._transport import ClientOptions
from ._writes import Write

__all__ = [
    "AcquireOptions",
    "BusyError",
    "Child",
    "Claim",
    "Client",
    "ClientOptions",
    "Credential",
    "DelegateOptions",
    "Document",
    "Documents",
    "Effect",
    "FencedError",
    "FinalError",
    "Lease",
    "Operator",
    "OutcomeUnknownError",
    "PicketError",
    "ProposalError",
    "Receipt",
    "RefusedError",
    "Secret",
    "UndoError",
    "UnreachableError",
    "Write",
    "Written",
    "adopt",
    "change",
    "own",
    "segment",
    "stop_on_final",
    "stop_reason",
]
