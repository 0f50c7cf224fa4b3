<?php

declare(strict_types=1);

function connect(): Redis
{
    $url = parse_url(getenv('REDIS_URL') ?: 'redis://127.0.0.1:6379');
    $redis = new Redis();
    $redis->connect($url['host'], $url['port'] ?? 6379);
    if (isset($url['pass'])) {
        $redis->auth(rawurldecode($url['pass']));
    }
    // Otherwise a quiet wait ends in "read error" after default_socket_timeout.
    $redis->setOption(Redis::OPT_READ_TIMEOUT, -1);
    return $redis;
}
