"""Pauses one run of the graph past its lease, lets another finish, and wakes the first."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psycopg

agent = [sys.executable, str(Path(__file__).with_name("agent.py"))]

first = subprocess.Popen([*agent, "A", "17", "--ttl", "3", "--pause"])
try:
    if not os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1]):
        sys.exit("A ended before it was paused")
    print("A is paused", flush=True)
    subprocess.run([*agent, "B", "17"], check=True)
    print("A wakes", flush=True)
    first.send_signal(signal.SIGCONT)
    if first.wait(timeout=60) != 77:
        sys.exit("A was not rejected")
finally:
    first.kill()

with psycopg.connect(os.environ["DATABASE_URL"]) as database:
    [(title,)] = database.execute("SELECT title FROM drafts WHERE id = '17'")
print(f"The table says: {title}")
