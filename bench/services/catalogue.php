<?php
// Renders the pages of the tests' shop, and rests three times as long as it worked.

require __DIR__ . '/../../tests/programs/php/site/shop.php';

for (;;) {
    $start = hrtime(true);
    Shop\handle();
    usleep(intdiv(3 * (hrtime(true) - $start), 1000));
}
