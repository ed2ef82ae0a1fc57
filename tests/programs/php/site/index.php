<?php
// If the pool has Excimer, this appends its view of the request to the file $_SERVER['PEER'].

if (isset($_SERVER['PEER'])) {
    $peer = new ExcimerProfiler();
    $peer->setEventType(EXCIMER_CPU);
    $peer->setPeriod(0.00097);
    $peer->start();
}

require __DIR__ . '/shop.php';
for ($page = 0; $page < ($_SERVER['PAGES'] ?? 1); $page++) {
    Shop\handle();
}

if (isset($peer)) {
    $peer->stop();
    file_put_contents($_SERVER['PEER'], $peer->getLog()->formatCollapsed(), FILE_APPEND | LOCK_EX);
}
