"""Handles a feed's timers on whichever server the Sentinels name, and prints each with its value."""

import sys
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel

FEED, GROUP = "timeouts", "billing"

# A frozen server never hangs up, so every read has a time-out.
options = {"socket_timeout": 2, "decode_responses": True, "retry": Retry(NoBackoff(), 0)}
sentinels = Sentinel([("127.0.0.1", int(port)) for port in sys.argv[1:]], sentinel_kwargs=options, **options)
client = sentinels.master_for("timers")


def read(start):
    streams = client.xreadgroup(GROUP, "worker", {FEED: start}, count=500, block=200)
    return streams[0][1] if streams else []


while True:
    try:
        if entries := read("0") or read(">"):
            print("\n".join(f"{event['key']} {event['value']}" for _, event in entries), flush=True)
            client.xack(FEED, GROUP, *(entry_id for entry_id, _ in entries))
    except redis.RedisError as error:
        print(repr(error), file=sys.stderr, flush=True)
        client.connection_pool.disconnect()
        time.sleep(0.05)
