<?php
// If the pool has Excimer, this appends its view of the request to the file $_SERVER['PEER'].

if (isset($_SERVER['PEER'])) {
    $peer = new ExcimerProfiler();
    $peer->setEventType(EXCIMER_REAL);
    $peer->setPeriod(0.00097);
    $peer->start();
}

require __DIR__ . '/shop.php';
Shop\handle();

if (isset($peer)) {
    $peer->stop();
    file_put_contents($_SERVER['PEER'], $peer->getLog()->formatCollapsed(), FILE_APPEND | LOCK_EX);
}
