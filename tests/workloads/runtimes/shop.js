// Known JavaScript stacks. Usage: shop.js SCENE SECONDS
const vm = require("node:vm");
const zlib = require("node:zlib");

const DATA = Buffer.alloc(1 << 20, "abcdefg");

class Order {
  price(rounds) {
    let total = 1;
    for (let number = 1; number < rounds; number++) total = (total * 31 + total / number) % 1e9;
    return total;
  }
}

function discount(rounds) {
  return new Order().price(rounds) + 1;
}

function checkout() {
  return discount(2000);
}

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function calls() {
  return fibonacci(16);
}

function compress() {
  return zlib.deflateSync(DATA);
}

function left(size) {
  const makeLeft = () => new Array(size).fill(1).join("l");
  return makeLeft();
}

function right(size) {
  const makeRight = () => new Array(size).fill(2).join("r");
  return makeRight();
}

// Closures that die young, and whose memory goes to each other.
function closures() {
  return left(50).length + right(50).length;
}

let scriptCount = 0;

// New scripts, whose names and sources the collector moves while they run.
function scripts() {
  const number = scriptCount++;
  const source = `\n\n(function work${number}(kept) {
    for (const end = Date.now() + 20; Date.now() < end; )
      for (let i = 0; i < 2000; i++) kept[i] = { text: "private" + i };
  })`;
  vm.runInThisContext(source, { filename: `/made/file${number}.js` })([]);
}

function nap() {
  return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
}

function repeat(work) {
  for (const end = Date.now() + 1000 * Number(process.argv[3]); Date.now() < end; ) work();
}

console.log("ready");
repeat({ checkout, calls, compress, closures, scripts, nap }[process.argv[2]]);
