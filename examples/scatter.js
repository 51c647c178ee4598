// The specification's scatter, generated and encoded in JavaScript.
//
//     sassgate check --implementation-command 'node scatter.js'

const readline = require("node:readline");

const PT = 7, NO_SCOREBOARD = 7, STALL = 15;
const SR_TID_X = 0x21, SR_CTAID_X = 0x25;
const DESTINATION = 0x160, SOURCE = 0x168, IDS = 0x170;

// One instruction of 128 bits, from its opcode and its fields by their lowest bit.
function word(opcode, fields, { sets = NO_SCOREBOARD, waits = [] } = {}) {
  const mask = waits.reduce((bits, scoreboard) => bits | (1 << scoreboard), 0);
  const all = { 0: opcode, 12: PT, ...fields, 105: STALL, 110: sets, 113: NO_SCOREBOARD, 116: mask };
  const bits = Object.entries(all).reduce((sum, [at, value]) => sum | (BigInt(value) << BigInt(at)), 0n);
  return Buffer.from(bits.toString(16).padStart(32, "0"), "hex").reverse();
}

const s2r = (d, special, control) => word(0x919, { 16: d, 72: special }, control);
const mov = (d, value) => word(0x802, { 16: d, 32: value, 72: 0xf });
const imad = (d, a, factor, c, control) =>
  word(0x824, { 16: d, 24: a, 32: factor, 64: c, 72: 0x78e02 }, control);
const imadWide = (d, a, b, constant, control) =>
  word(0x625, { 16: d, 24: a, 38: constant, 64: b, 72: 0x78e00 }, control);
const ldg = (d, address, control) => word(0x381, { 16: d, 24: address, 72: 0x1e19 }, control);
const redAdd = (address, value, control) => word(0x98e, { 24: address, 32: value, 72: 0x10e7 }, control);
const exit = () => word(0x94d, { 87: PT });

function buildScatter({ rows, width, destination_rows: destinationRows = 12288 }) {
  if (width < 1 || width > 1024) return { refused: "a block has 1 to 1024 threads" };
  if (rows >= 2 ** 31) return { refused: "a grid has fewer than 2^31 blocks" };
  if ([rows, destinationRows].some((count) => count < 1 || count * width > 2 ** 32)) {
    return { refused: "each buffer has 1 to 2^32 elements" };
  }
  const program = [
    s2r(0, SR_CTAID_X, { sets: 0 }),
    s2r(1, SR_TID_X, { sets: 0 }),
    mov(5, 4),
    imadWide(6, 0, 5, IDS, { waits: [0] }),
    ldg(11, 6, { sets: 3 }),
    imad(2, 0, width, 1),
    imadWide(14, 2, 5, SOURCE),
    ldg(10, 14, { sets: 4 }),
    imad(3, 11, width, 1, { waits: [3] }),
    imadWide(6, 3, 5, DESTINATION),
    redAdd(6, 10, { waits: [4] }),
    exit(),
  ];
  return { words: Buffer.concat(program).toString("hex") };
}

const calls = {
  offers: () => ({ protocol: 1, offers: ["build_scatter"] }),
  build_scatter: buildScatter,
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  console.log(JSON.stringify(calls[request.call](request.arguments)));
});
