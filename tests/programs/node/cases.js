// Programs of known shape: node cases.js CASE SECONDS [ARGUMENT]
'use strict';
const fs = require('fs');
const v8 = require('v8');
const vm = require('vm');
const zlib = require('zlib');
const { Worker, isMainThread, workerData } = require('worker_threads');

const [name, seconds, argument] = isMainThread ? process.argv.slice(2) : workerData;
let deadline;
let sink = 1;
let seed = 1;

function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function busy() {
  return cpuTime() < deadline;
}

// Rounds differ in length, so that they cannot keep step with the sampler.
function roundSize() {
  seed = (seed * 75) % 65537;
  return 10000 + (seed % 10000);
}

function spin(count) {
  let n = sink;
  for (let i = 0; i < count; i++) n = (n * 31 + i) % 1000003;
  sink = n;
}

function sixty(size) { spin(6 * size); }
function thirty(size) { spin(3 * size); }
function ten(size) { spin(size); }

function split() {
  while (busy()) {
    const size = 4 * roundSize();
    sixty(size);
    thirty(size);
    ten(size);
  }
}

function inlinedRound(size) {
  sixty(size);
  thirty(size);
  ten(size);
}

// Needs --allow-natives-syntax.
function native(call) {
  return new Function('f', `%${call}(f)`);
}

function optimize(f) {
  native(argument === 'maglev' ? 'OptimizeMaglevOnNextCall' : 'OptimizeFunctionOnNextCall')(f);
}

function inlined() {
  [spin, sixty, thirty, ten, inlinedRound].forEach(native('PrepareFunctionForOptimization'));
  for (let i = 0; i < 50; i++) inlinedRound(1);
  optimize(inlinedRound);
  while (busy()) inlinedRound(4 * roundSize());
}

// The round is deoptimized while it waits, so its return address is no longer its call's.
function waitDeoptimized(count) {
  deoptimize(deoptimizedRound);
  spin(count);
}
function firstHalf(count) { waitDeoptimized(count); }
function secondHalf() { waitNot(); }
function waitNot() {}
function deoptimizedRound(count) {
  firstHalf(count);
  secondHalf();
}
let deoptimize = () => {};

function deoptimized() {
  [waitDeoptimized, waitNot].forEach(native('NeverOptimizeFunction'));
  [firstHalf, secondHalf, deoptimizedRound].forEach(native('PrepareFunctionForOptimization'));
  for (let i = 0; i < 50; i++) deoptimizedRound(1);
  optimize(deoptimizedRound);
  deoptimize = native('DeoptimizeFunction');
  deoptimizedRound(1e8 * Number(seconds));
}

function compress() {
  const text = Buffer.from(Array.from({ length: 40000 }, (_, i) => (i * i) % 9973).join(' '));
  while (busy()) zlib.deflateSync(text, { level: 9, chunkSize: 1 << 20 });
}

function inner() {
  spin(100 * roundSize());
}

function callback() {
  const addon = { exports: {} };
  process.dlopen(addon, argument);
  while (busy()) addon.exports.outer(inner);
}

function lines() {
  while (busy()) {
    const size = 10 * roundSize();
    spin(3 * size); // three quarters
    spin(size); // a quarter
  }
}

function ownLines(count) {
  let n = sink;
  for (let i = 0; i < 3 * count; i++) n = (n * 31 + i) % 1000003; // three times
  for (let i = 0; i < count; i++) n = (n * 31 + i) % 1000003; // once
  sink = n;
}

function leaf() {
  while (busy()) ownLines(10 * roundSize());
}

function recurse(depth) {
  if (depth > 1) recurse(depth - 1);
  else spin(100 * roundSize());
}

function recursion() {
  while (busy()) recurse(900);
}

// Calls so short that most samples find a frame half built, or half gone.
function tinyLeaf(n) { return n + 1; }
function tinyMiddle(n) { return tinyLeaf(n, 1, 2) + 1; }
class Tiny { constructor(n) { this.n = tinyMiddle(n); } }
function tinyOuter(n) { return new Tiny(n).n & 1023; }

function calls() {
  while (busy()) for (let i = 0; i < 100000; i++) sink = tinyOuter(sink);
}

// Each function is new, runs in young closures, is optimized, deoptimized, and then collected.
function make(colour, number) {
  return vm.runInThisContext(`(function ${colour}_${number}(count) {
    let kept = [];
    for (let i = 0; i < count; i++) {
      const ${colour}Closure = (n) => {
        for (let j = 0; j < 20; j++) n = (n * 31 + j) % 1000003;
        return [n, i];
      };
      kept[i & 255] = ${colour}Closure(i < count * 0.8 ? i : i + 0.5);
    }
  })`, { filename: `${colour}.js` });
}

function call_red(number) { make('red', number)(6000); }
function call_tan(number) { make('tan', number)(6000); }

function churn() {
  v8.setFlagsFromString('--expose-gc');
  const collect = vm.runInNewContext('gc');
  for (let number = 0; busy(); number++) {
    (roundSize() % 2 ? call_red : call_tan)(number);
    if (number % 16 === 15) collect();
  }
}

function garbage() {
  const kept = [];
  while (busy()) for (let i = 0; i < 100000; i++) kept[i] = { i, next: [i] };
}

function compare(a, b) {
  spin(200);
  return a - b;
}

function builtin() {
  while (busy()) Array.from({ length: 500 }, roundSize).sort(compare);
}

function regexp() {
  const text = 'ab'.repeat(2000);
  while (busy()) sink += /(a|b)*c\d/.test(text);
}

function wasm() {
  // (func (export "run") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
  const bytes = Buffer.from('0061736d01000000' + '01050160017f00' + '03020100' +
    '0707010372756e0000' + '0a10010e000340200041016b22000d000b0b', 'hex');
  const { run } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
  while (busy()) run(5000000);
}

// Optimized code calls C for these without an exit frame.
function readClock() {
  for (let i = 0; i < 20000; i++) sink = Number(process.hrtime.bigint() & 1n);
}

function fast() {
  while (busy()) readClock();
}

class Cart {
  get total() { return this.#sum(); }
  #sum() { return named.assigned(); }
}
const named = {};
named.assigned = function () { return [1].map((n) => größe𠮷(n)); }; // anonymous
function größe𠮷() { spin(100 * roundSize()); }

function names() {
  while (busy()) new Cart().total;
}

function inWorker() {
  while (busy()) spin(100 * roundSize());
}

function workers() {
  for (let i = 0; i < 2; i++) new Worker(__filename, { workerData: ['inWorker', seconds] });
}

function waitForInput() {
  fs.writeSync(1, 'stuck\n');
  fs.readSync(0, Buffer.alloc(1)); // blocks
}

// Is hot before it says that it is ready.
function attached() {
  for (let i = 0; i < 200; i++) inlinedRound(1000);
  waitForInput();
  deadline = cpuTime() + Number(seconds);
  split();
}

const cases = {
  split, inlined, deoptimized, compress, callback, lines, leaf, recursion, calls, churn, garbage,
  builtin, regexp, wasm, fast, names, inWorker, workers, attached,
};

function main() {
  deadline = cpuTime() + Number(seconds);
  cases[name]();
  // On a busy machine V8 may finish compiling only now, and code is read while the process lives.
  if (['split', 'inlined', 'attached'].includes(name)) setTimeout(() => {}, 120);
}

main();
