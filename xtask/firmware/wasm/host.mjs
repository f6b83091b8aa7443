// Runs the WebAssembly consumer on Node's sockets.
// Usage: node host.mjs MODULE HOST:PORT TOPIC GROUP PROTOCOL

import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { clearTimeout, setTimeout } from "node:timers";

const INPUT_BYTES = 1024;
const [module, ...settings] = process.argv.slice(2);
const sockets = new Map();
let timer;

const now = () => Math.floor(performance.now());
const copyOut = (at, length) => Buffer.from(consumer.memory.buffer.slice(at, at + length));
const copyIn = (bytes) => bytes.copy(Buffer.from(consumer.memory.buffer), consumer.input());

function turn() {
  clearTimeout(timer);
  const next = consumer.turn(now());
  if (process.exitCode === undefined) timer = setTimeout(turn, Math.max(0, next - now()));
}

function open(connection, host, length, port) {
  const socket = connect({ host: copyOut(host, length).toString(), port, noDelay: true });
  sockets.set(connection, socket);
  const on = (event, pass) =>
    socket.on(event, (data) => {
      if (sockets.get(connection) !== socket) return;
      pass(data);
      turn();
    });
  on("connect", () => consumer.connected(now(), connection));
  on("close", () => consumer.closed(now(), connection));
  on("data", (data) => {
    for (let at = 0; at < data.length; at += INPUT_BYTES) {
      consumer.received(now(), connection, copyIn(data.subarray(at, at + INPUT_BYTES)));
    }
  });
  // "close" follows.
  socket.on("error", () => {});
}

function close(connection) {
  sockets.get(connection)?.destroy();
  sockets.delete(connection);
}

const host = {
  connect: open,
  close,
  send: (connection, at, length) => sockets.get(connection).write(copyOut(at, length)),
  print: (at, length) => process.stdout.write(copyOut(at, length)),
  exit: (status) => {
    process.exitCode = status;
    [...sockets.keys()].forEach(close);
  },
};
const { instance } = await globalThis.WebAssembly.instantiate(readFileSync(module), { host });
const consumer = instance.exports;

const text = [...settings, Math.floor(performance.timeOrigin)].join(" ");
if (!consumer.start(now(), copyIn(Buffer.from(text)))) throw new Error("the settings are refused");
turn();
