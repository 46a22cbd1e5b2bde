// The sizes of the blocks that were allocated under the selected function, or along one stack.
'use strict';

const sizesSection = (() => {
  const FIRST_RANGE = 3;  // As in lib/format/size_ranges.h.
  const limitOf = (/** @type {number} */ range) => formatAmount(2 ** range, 'bytes');

  /** @param {number} range */
  function nameOf(range) {
    if (range === 0) return 'unknown';
    return range === FIRST_RANGE ? `up to ${limitOf(range)}` : `over ${limitOf(range - 1)} to ${limitOf(range)}`;
  }

  const columnsOf = remember((/** @type {number} */ table) => readColumns(table, 3));

  /** @type {(slice: Slice, table: number, accepts: (functions: Int32Array) => boolean) => Map<number, number>} */
  function sumsOf(slice, table, accepts) {
    const [steps, ranges, values] = columnsOf(table), sums = new Map();
    for (let at = 0, stack = 0; at < steps.length; at++) {
      stack += steps[at];
      if (!accepts(stacks.fn.subarray(stacks.starts[stack], stacks.starts[stack + 1]))) continue;
      sums.set(ranges[at], (sums.get(ranges[at]) ?? 0) + values[at] * slice.value.factor);
    }
    return sums;
  }

  /** @type {(slice: Slice, id: string, title: string, sums: Map<number, number>) => Child} */
  function histogram(slice, id, title, sums) {
    const rows = [...sums].filter(([, value]) => value !== 0).sort(([a], [b]) => a - b);
    const largest = Math.max(...rows.map(([, value]) => Math.abs(value)));
    return rows.length > 0 && html('table', {id, class: 'sizes'},
      html('thead', {}, html('tr', {}, html('th', {class: 'name'}, title), html('th', {}, slice.value.name))),
      html('tbody', {}, rows.map(([range, value]) =>
        html('tr', {}, html('td', {class: 'name'}, nameOf(range)), shareCell(slice, value, largest)))));
  }

  /** @type {(slice: Slice, fn: number, path: string, isInverted: boolean) => Child[]} `path` is a Box.key. */
  const section = (slice, fn, path, isInverted) => {
    const table = figuresOf(slice.value, slice.isOwn).sizeRows;
    if (table === undefined) return [];
    const wanted = parsePath(path);
    const isOnPath = (/** @type {Int32Array} */ functions) =>
      wanted.every((each, depth) => functions.at(isInverted ? -1 - depth : depth) === each);
    const all = sumsOf(slice, table, (functions) => functions.includes(fn));
    const own = wanted.at(-1) === fn ? sumsOf(slice, table, isOnPath) : all;
    const differs = [...all].some(([range, value]) => own.get(range) !== value);
    return [differs && histogram(slice, 'frame-sizes', 'Block sizes, in this frame', own),
            histogram(slice, 'sizes', differs ? 'In all its stacks' : 'Block sizes', all)];
  };
  return section;
})();
