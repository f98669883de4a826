"""Let a hold reach a service that cannot check a grant when it commits.

    gate = Gate("billing", scope="refunds/{id}")
    app = gate.asgi(app)

Before each call the gate shows the worker's grant to the authority, which records a permit. After
the call it reports how that ended. So no call begins after a hold, and the hold is partial until
each call under way has ended. While the authority is away, a gate refuses.

Workers send their grant with `send_grant`, or with `picket.gate.requests.Session`.
"""

from ._gate import Gate
from ._send import send_grant

__all__ = ["Gate", "send_grant"]
