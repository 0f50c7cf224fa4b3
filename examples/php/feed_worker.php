<?php

// Cancels each order whose key expires, even if that happens while the worker is down.

declare(strict_types=1);

require __DIR__ . '/connect.php';

const FEED = 'timeouts';
const GROUP = 'billing';
// Give each instance a name of its own, and keep it across restarts.
$worker = getenv('WORKER') ?: 'worker-1';

$redis = connect();
if (!$redis->rawCommand('NOTIFY', 'CREATE', FEED, 'MATCH', 'order:*', 'EVENTS', 'expired')) {
    throw new RedisException($redis->getLastError());
}
if (!$redis->xGroup('CREATE', FEED, GROUP, '0') && !str_starts_with($redis->getLastError(), 'BUSYGROUP')) {
    throw new RedisException($redis->getLastError());
}

$read = function (string $start) use ($redis, $worker): array {
    $streams = $redis->xReadGroup(GROUP, $worker, [FEED => $start], 100, 0);
    return $streams === false ? throw new RedisException($redis->getLastError()) : $streams[FEED] ?? [];
};

while (true) {
    // First what this worker has taken and not finished, then new events.
    foreach ($read('0') ?: $read('>') as $id => $event) {
        // An event can come twice, so this step must be safe to repeat.
        printf("cancel %s, which was %s\n", $event['key'], $event['value'] ?? 'not a string');
        $redis->xAck(FEED, GROUP, [$id]);
    }
}
