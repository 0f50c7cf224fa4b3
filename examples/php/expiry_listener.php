<?php

// Prints each key of database 0 that expires. The server needs notify-keyspace-events Ex.

declare(strict_types=1);

require __DIR__ . '/connect.php';

connect()->psubscribe(
    ['__keyevent@0__:expired'],
    function (Redis $redis, string $pattern, string $channel, string $key): void {
        echo "$key expired\n";
    }
);
