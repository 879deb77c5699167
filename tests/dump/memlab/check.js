// Loads Weir's snapshots in memlab, and compares retained sizes with those of `weir dump summary`.
//
//   node check.js WEIR DUMP_SAMPLE
'use strict';
const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const SKIPPED = 77;
const [weir, sample] = process.argv.slice(2);

function run(program, ...args) {
  return execFileSync(program, args, {encoding: 'utf8', maxBuffer: 1 << 28});
}

// memlab knows objects by name, and a sample names some; the model's list has their types.
function readTypes(listing) {
  const types = new Map();
  for (const [, id, type] of fs.readFileSync(listing, 'utf8').matchAll(/^(\d+) (\S+) '/gm)) {
    types.set(Number(id), type);
  }
  return types;
}

// From memlab's dominators: the objects that none of their own type dominates.
function findOutermost(heap, types) {
  const outermost = new Map();
  for (const [id, type] of types) {
    const node = heap.getNodeById(id);
    let above = node.dominatorNode;
    while (above.nodeIndex !== 0 && types.get(above.id) !== type) above = above.dominatorNode;
    if (above.nodeIndex === 0) outermost.set(id, node.retainedSize);
  }
  return outermost;
}

async function compare(memlab, dump, snapshot, listing) {
  const summary = JSON.parse(run(weir, 'dump', 'summary', dump, '--json', '--top', '1000000'));
  const isFromHeap = (type) => type !== 'HCLASS';
  const types = readTypes(listing);
  const outermost = findOutermost(await memlab.getFullHeapFromFile(snapshot), types);
  const byType = new Map();
  for (const [id, bytes] of outermost) {
    byType.set(types.get(id), (byType.get(types.get(id)) ?? 0) + bytes);
  }

  const objects = summary.largest.filter((object) => isFromHeap(object.type));
  const totals = summary.types.filter((type) => isFromHeap(type.name));
  assert.ok(objects.filter((object) => object.retained_bytes > object.shallow_bytes).length > 100);
  assert.deepEqual(new Map(objects.map((object) => [object.id, object.retained_bytes])), outermost);
  assert.deepEqual(new Map(totals.map((type) => [type.name, type.retained_bytes])), byType);
  console.log(`${path.basename(dump)}: ${outermost.size} objects and ${byType.size} types agree`);
}

async function main(folder) {
  const memlab = require('@memlab/heap-analysis');
  const prefix = path.join(folder, 'sample');
  run(sample, prefix, '1', 'compressed', '3000', '20');
  await compare(memlab, `${prefix}.heapsnapshot`, `${prefix}.heapsnapshot`, `${prefix}.txt`);
  for (const stem of [`${prefix}-v1`, `${prefix}-v2`]) {
    run(weir, 'dump', 'convert', `${stem}.rawheap`, `${stem}.heapsnapshot`);
    await compare(memlab, `${stem}.rawheap`, `${stem}.heapsnapshot`, `${stem}.txt`);
  }
}

if (!fs.existsSync(path.join(__dirname, 'node_modules/@memlab/heap-analysis'))) {
  console.log(`memlab is not installed: run "npm ci --ignore-scripts" in ${__dirname}`);
  process.exit(SKIPPED);
}
// memlab makes working folders of its own, in TMPDIR.
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'weir-memlab-'));
process.env.TMPDIR = folder;
process.on('exit', () => fs.rmSync(folder, {recursive: true, force: true}));
main(folder);
