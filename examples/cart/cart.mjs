// The shop's carts, for `make demo` to profile. It brings its own customers.

import { Buffer } from "node:buffer";
import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { deflateSync } from "node:zlib";

const QUOTES_PER_SECOND = 45;
const TIDE_SECONDS = 140;
const MAX_BACKLOG_SECONDS = 2;
const MAX_ITEMS = 200;
const PARCEL_GRAMS = 9000;
const SECRET = randomBytes(32);

/** @typedef {{ sku: string, cents: number, grams: number, taste: number[] }} Product */

/** @type {Product[]} */
const catalog = Array.from({ length: 1500 }, (_, number) => ({
  sku: `SKU-${String(number * 7).padStart(7, "0")}`,
  cents: 99 + ((number * 7919) % 20000),
  grams: 50 + ((number * 104729) % 4000),
  taste: Array.from({ length: 24 }, (_, axis) => Math.sin(number * (axis + 1))),
}));
const bySku = new Map(catalog.map((product) => [product.sku, product]));
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {string} query */
function parseCart(query) {
  const skus = new URLSearchParams(query).getAll("sku").slice(0, MAX_ITEMS);
  return skus.flatMap((sku) => bySku.get(sku) ?? []);
}

/** @param {Product[]} items */
function priceItems(items) {
  return items.map(({ sku, cents }) => ({ sku, price: dollars.format(cents / 100) }));
}

/**
 * The heaviest first, each into the first parcel that has room.
 * @param {Product[]} items
 */
function packParcels(items) {
  /** @type {Product[][]} */
  const parcels = [];
  for (const item of [...items].sort((a, b) => b.grams - a.grams)) {
    const parcel = parcels.find((packed) => weigh(packed) + item.grams <= PARCEL_GRAMS);
    if (parcel) parcel.push(item);
    else parcels.push([item]);
  }
  return parcels;
}

/** @param {Product[]} parcel */
function weigh(parcel) {
  return parcel.reduce((grams, item) => grams + item.grams, 0);
}

/** @param {Product[]} items */
function quoteShipping(items) {
  return packParcels(items).map((parcel) => dollars.format(4 + weigh(parcel) / 2000));
}

/**
 * @param {Product} a
 * @param {Product} b
 */
function similarity(a, b) {
  return a.taste.reduce((sum, weight, axis) => sum + weight * (b.taste[axis] ?? 0), 0);
}

/** @param {Product} item */
function findCompanions(item) {
  return catalog.filter((other) => other !== item && similarity(item, other) > 10).slice(0, 2);
}

/** @param {Product[]} items */
function suggestExtras(items) {
  return items.slice(-4).flatMap(findCompanions);
}

/**
 * The cart travels with the customer, signed so that it cannot be changed on the way.
 * @param {Product[]} items
 */
function sealCart(items) {
  const packed = deflateSync(JSON.stringify(items.map((item) => item.sku))).toString("base64url");
  return `${packed}.${createHmac("sha256", SECRET).update(packed).digest("base64url")}`;
}

/** @param {Product[]} items */
function quoteCart(items) {
  return {
    items: priceItems(items),
    shipping: quoteShipping(items),
    extras: priceItems(suggestExtras(items)),
    token: sealCart(items),
  };
}

/**
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 */
function handleRequest(request, response) {
  const [path, query = ""] = (request.url ?? "").split("?");
  if (path !== "/quote") {
    response.writeHead(404).end("GET /quote?sku=SKU-0000007\n");
    return;
  }
  const body = Buffer.from(JSON.stringify(quoteCart(parseCart(query))));
  response.writeHead(200, { "Content-Type": "application/json" }).end(body);
}

function fillCart() {
  const pick = () => catalog[Math.floor(Math.random() * catalog.length)]?.sku ?? "";
  return Array.from({ length: 120 }, () => `sku=${pick()}`).join("&");
}

/**
 * Keeps to a timetable, so a slower service gets as many carts.
 * @param {number} port
 */
async function runShopper(port) {
  const now = () => Number(process.hrtime.bigint()) / 1e9;
  for (let due = now(); ;) {
    await new Promise((resolve, reject) => {
      const target = { host: "127.0.0.1", port, path: `/quote?${fillCart()}` };
      http.get(target, (response) => resolve(text(response))).on("error", reject);
    });
    const rate = QUOTES_PER_SECOND * (1 + 0.25 * Math.sin((2 * Math.PI * due) / TIDE_SECONDS));
    due = Math.max(due + (0.5 + Math.random()) / rate, now() - MAX_BACKLOG_SECONDS);
    await sleep(Math.max(due - now(), 0) * 1000);
  }
}

const server = http.createServer(handleRequest).listen(0, "127.0.0.1");
await once(server, "listening");
const address = server.address();
if (typeof address !== "object" || !address) throw new Error("the server has no port");
console.error(`cart: quoting on port ${address.port}`);
await runShopper(address.port);
