"""Rehearse ordinary database code, see the rows that it would change, and propose those.

    from picket.rehearse.psycopg import rehearse

    with rehearse(connection, "drafts/berlin", target="shop") as rehearsal:
        connection.execute("UPDATE drafts SET quantity = 24 WHERE store = 'berlin'")
    rehearsal.propose("more-milk", reason="Sales have doubled", wait=3600)

Nothing that the block writes commits. `picket.rehearse.sqlalchemy`, `.django` and `.asyncpg` have
the same block.
"""

from ._rehearsal import AsyncRehearsal, Rehearsal, RehearsalOptions, RowChange, RowCount

__all__ = ["AsyncRehearsal", "Rehearsal", "RehearsalOptions", "RowChange", "RowCount"]
