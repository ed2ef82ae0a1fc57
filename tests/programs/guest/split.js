// Splits its time 60:30:10, in many short calls, for ever. It prints a line once it is warm.
'use strict';
let sink = 1;

function step(n) { return (n * 31 + 7) % 1000003; }
function spin(rounds) { for (let i = 0; i < rounds * 500; i++) sink = step(sink); }
function sixty() { spin(6); }
function thirty() { spin(3); }
function ten() { spin(1); }
function work() { sixty(); thirty(); ten(); }

function main() {
  for (let round = 0; ; round++) {
    [1].forEach(work);
    if (round === 300) require('fs').writeSync(1, '\n');
  }
}

main();
