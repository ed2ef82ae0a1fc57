// Makes garbage, and then blocks. Usage: events.js SECONDS
const end = performance.now() + 1000 * Number(process.argv[2]);

function litter() {
  const kept = [];
  while (performance.now() < end) for (let i = 0; i < 100000; i++) kept[i] = { i, next: [i] };
}

function blocked() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
}

litter();
blocked();
// Names are read from the live process.
setTimeout(() => {}, 120);
