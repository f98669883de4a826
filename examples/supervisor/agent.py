"""A sub-agent. It saves each line that it reads as its draft's title, and says how that went."""

import os
import sys

import psycopg

import picket

name, draft = sys.argv[1:]

with picket.Client() as client, psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
    lease = client.adopt()  # this process renews the child from here on
    # It presents its grant once and never looks at its lease, so only the database can stop it.
    db.execute("SELECT set_config('picket.current_grant', %s, false)", [lease.grant.reveal()])
    for line in sys.stdin:
        try:
            db.execute("UPDATE drafts SET title = %s WHERE id = %s", [line.strip(), draft])
            print(f"{name} saves draft {draft}", flush=True)
        except psycopg.Error as error:
            if error.sqlstate != "PK403":
                raise
            code = str(error).split(": ")[1]  # picket: CODE: DETAIL
            print(f"{name} is rejected by PostgreSQL: {code}", flush=True)
