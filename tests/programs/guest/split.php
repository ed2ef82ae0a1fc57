<?php
// Splits its time 60:30:10, for ever.
function spin($rounds)
{
    for ($left = $rounds * 3000; $left > 0; $left--);
}

function sixty() { spin(6); }
function thirty() { spin(3); }
function ten() { spin(1); }
function work() { sixty(); thirty(); ten(); }

echo "\n";
while (true) {
    array_map('work', [1]);
}
