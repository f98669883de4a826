"""Picket for asyncio. Errors, replies and `segment` are those of `picket`.

Renewal is a task on the caller's loop, so a loop that stays blocked loses its leases. For the
same reason a lease does not follow a fork: in the child it ends, and says whose it is.
"""

from ._client import Client, adopt, own
from ._documents import Documents
from ._lease import Lease
from ._operator import Operator

__all__ = ["Client", "Documents", "Lease", "Operator", "adopt", "own"]
