"""Cancels each order whose key expires, even if that happens while the worker is down."""

import os
from typing import cast

import redis

FEED, GROUP = "timeouts", "billing"
# Give each instance a name of its own, and keep it across restarts.
WORKER = os.environ.get("WORKER", "worker-1")

Entries = list[tuple[str, dict[str, str]]]

url = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379")
# The socket's time-out must be longer than a blocking read.
client = redis.Redis.from_url(url, socket_timeout=60, decode_responses=True, encoding_errors="replace")


def read(start: str) -> Entries:
    streams = client.xreadgroup(GROUP, WORKER, {FEED: start}, count=100, block=30_000)
    return cast(list[tuple[str, Entries]], streams)[0][1] if streams else []


client.execute_command("NOTIFY", "CREATE", FEED, "MATCH", "order:*", "EVENTS", "expired")  # type: ignore[no-untyped-call]
try:
    client.xgroup_create(FEED, GROUP, "0")
except redis.ResponseError as error:
    if not str(error).startswith("BUSYGROUP"):
        raise

while True:
    # First what this worker has taken and not finished, then new events.
    for entry_id, event in read("0") or read(">"):
        # An event can come twice, so this step must be safe to repeat.
        print(f"cancel {event['key']}, which was {event.get('value')}", flush=True)
        client.xack(FEED, GROUP, entry_id)
