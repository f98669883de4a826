"""A supervisor replaces one of its three sub-agents, and then an operator stops them all."""

import atexit
import os
import signal
import subprocess
import sys
from pathlib import Path

import psycopg

import picket


class SubAgent:
    """A process that has one draft, under a child of the supervisor's grant."""

    def __init__(self, supervisor: picket.Lease, name: str, draft: int) -> None:
        self.child = supervisor.hand_out(f"drafts/{draft}", ttl=60, wait=60)
        env = os.environ | self.child.env()
        del env["OPERATOR_TOKEN"]
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("agent.py"), name, str(draft)],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        atexit.register(self.process.kill)
        self.write(f"by {name}")

    def write(self, title: str) -> None:
        assert self.process.stdout
        print(title, file=self.process.stdin, flush=True)
        print(self.process.stdout.readline(), end="")


with picket.Client() as client:
    supervisor = client.acquire("drafts", supervise=True)
    a = SubAgent(supervisor, "A", 1)
    b = SubAgent(supervisor, "B", 2)
    c = SubAgent(supervisor, "C", 3)

    b.process.send_signal(signal.SIGSTOP)
    os.waitpid(b.process.pid, os.WUNTRACED)
    supervisor.recall(b.child.epoch)
    print("B is paused, and recalled")
    d = SubAgent(supervisor, "D", 2)
    b.process.send_signal(signal.SIGCONT)
    print("B wakes")
    b.write("late")
    a.write("by A, again")

    # The command fails unless every receiver has acknowledged the hold.
    hold = ["picket", "hold", "drafts", "--reason", "The drafts look wrong", "--wait", "1m"]
    operator = os.environ | {"PICKET_TOKEN": os.environ["OPERATOR_TOKEN"]}
    subprocess.run(hold, env=operator, stdout=subprocess.DEVNULL, check=True)
    print("An operator holds drafts")
    for agent in (a, b, c, d):
        agent.write("late")

with psycopg.connect(os.environ["DATABASE_URL"]) as database:
    for draft, title in database.execute("SELECT id, title FROM drafts ORDER BY id"):
        print(f"Draft {draft} says: {title}")
