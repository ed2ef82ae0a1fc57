// Profiles itself with Pyroscope's client, and uploads to the server whose URL is the argument.
import Pyroscope from "@pyroscope/nodejs";

function spin(milliseconds) {
  let sum = 0;
  for (const end = Date.now() + milliseconds; Date.now() < end; )
    for (let i = 0; i < 100000; i++) sum += Math.sqrt(i);
  return sum;
}

Pyroscope.init({
  serverAddress: process.argv[2],
  appName: "node.shop",
  tags: { region: "north" },
  flushIntervalMs: 500,
  wall: { samplingDurationMs: 500, collectCpuTime: true },
  heap: { samplingIntervalBytes: 4096 },
});
Pyroscope.start();
const kept = [];
for (let round = 0; round < 12; round++) {
  kept.push(new Array(20000).fill(spin(100)));
  await new Promise((resolve) => setTimeout(resolve, 5));
}
await Pyroscope.stop();
