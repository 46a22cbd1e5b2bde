// The profile, and its sums for one value and one thread. They follow report/graph.cc, and a test
// holds them to `pprof --json`. Each sum is one pass over flat arrays.
'use strict';

/** @type {PageData} */
const data = JSON.parse(byId('data').textContent ?? '');

const ALL_THREADS = -1;
// Callers that are not functions.
const ROOT = -1;
const UNKNOWN = -2;

const sites = (() => {
  const column = (/** @type {number} */ offset) =>
    new Int32Array(data.sites.length / 4).map((_, site) => data.sites[4 * site + offset]);
  return {fn: column(0), file: column(1), line: column(2), isInlined: column(3)};
})();

// The frames of stack s, root first, are at starts[s] up to starts[s + 1].
const stacks = (() => {
  const coded = data.stacks;
  const starts = [0];
  for (let at = 0; at < coded.length; at += 2 + coded[at + 1]) {
    starts.push(starts[starts.length - 1] + coded[at] + coded[at + 1]);
  }
  const site = new Int32Array(starts[starts.length - 1]);
  for (let stack = 0, at = 0; at < coded.length; stack++) {
    const shared = coded[at++];
    at++;
    if (shared > 0) site.copyWithin(starts[stack], starts[stack - 1], starts[stack - 1] + shared);
    for (let frame = starts[stack] + shared; frame < starts[stack + 1]; frame++) {
      site[frame] = coded[at++];
    }
  }
  const fn = new Int32Array(site.length);
  for (let frame = 0; frame < site.length; frame++) fn[frame] = sites.fn[site[frame]];
  return {starts: Int32Array.from(starts), site, fn};
})();

const functionsByName = new Map(data.functions.flatMap(({name}, fn) => (name ? [[name, fn]] : [])));
const overheadRow = functionsByName.get('[instrumentation overhead]');
// Present if calls were counted for each whole path.
const pathCalls = data.values.find(({name}) => name === 'path_calls');

/** The stacks that have a value in a thread. */
class Rows {
  /**
   * @param {number[]} coded
   * @param {number} thread
   */
  constructor(coded, thread) {
    /** @type {number[]} */ this.begin = [];
    /** @type {number[]} */ this.end = [];
    /** @type {number[]} */ this.value = [];
    /** @type {number[]} */ this.base = [];
    this.length = 0;
    // The rows of one stack are adjacent.
    for (let at = 0, lastStack = -1; at < coded.length; at += 4) {
      if (thread !== ALL_THREADS && coded[at + 1] !== thread) continue;
      if (coded[at] !== lastStack) {
        lastStack = coded[at];
        this.begin.push(stacks.starts[lastStack]);
        this.end.push(stacks.starts[lastStack + 1]);
        this.value.push(0);
        this.length = this.base.push(0);
      }
      this.value[this.length - 1] += coded[at + 2];
      this.base[this.length - 1] += coded[at + 3];
    }
  }

  /** Recursion counts once for each stack. */
  sumByFunction() {
    const flat = new Float64Array(data.functions.length);
    const cum = new Float64Array(flat.length);
    const lastRow = new Int32Array(flat.length).fill(-1);
    for (let row = 0; row < this.length; row++) {
      const end = this.end[row], value = this.value[row];
      for (let frame = this.begin[row]; frame < end; frame++) {
        const fn = stacks.fn[frame];
        if (lastRow[fn] !== row) cum[fn] += value;
        lastRow[fn] = row;
      }
      if (end > this.begin[row]) flat[stacks.fn[end - 1]] += value;
    }
    return {flat, cum};
  }
}

/**
 * @typedef {object} Edge
 * @property {number} caller A function, ROOT or UNKNOWN.
 * @property {number} callee
 * @property {number} cum
 * @property {number | null} calls Only if it is exact.
 * @property {boolean} isDirect Sampled with no frame between its ends.
 * @property {boolean} isInlined In every such sample.
 * @property {number} lastRow
 */

class Slice {
  /**
   * @param {ValueData} value
   * @param {number} thread
   */
  constructor(value, thread) {
    this.value = value;
    this.thread = thread;
    this.rows = new Rows(value.rows, thread);
    this.total = this.rows.value.reduce((sum, each) => sum + each, 0);
    // What 100% stands for.
    this.whole = data.isComparison ? value.baseTotal : this.total;
    const {flat, cum} = this.rows.sumByFunction();
    this.flat = flat;
    this.cum = cum;
    // As if there were no --focus and --ignore, so that they can be divided by the calls.
    const excluded = new Rows(value.excludedRows, thread).sumByFunction();
    this.wholeFlat = excluded.flat.map((each, fn) => each + flat[fn]);
    this.wholeCum = excluded.cum.map((each, fn) => each + cum[fn]);

    /** @type {(number | null)[]} */
    this.calls = data.functions.map(({isCounted}) => (isCounted ? 0 : null));
    this.baseCalls = new Float64Array(flat.length);
    this.hasUnknownCaller = new Uint8Array(flat.length);
    this.totalCalls = 0;
    const hasCalls = new Uint8Array(flat.length);
    this.forEachCall((caller, callee, count, base) => {
      this.calls[callee] = (this.calls[callee] ?? 0) + count;
      this.baseCalls[callee] += base;
      this.totalCalls += count;
      if (caller === UNKNOWN) this.hasUnknownCaller[callee] = 1;
      if (count !== 0) hasCalls[callee] = hasCalls[caller < 0 ? callee : caller] = 1;
    });
    /** The functions that have a row. */
    this.shown = [...data.functions.keys()].filter((fn) =>
      flat[fn] !== 0 || cum[fn] !== 0 || (hasCalls[fn] && data.functions[fn].isShown));
    this.latencies = new Map(data.latencies.filter((each) => each.thread === thread)
      .map((each) => [each.fn, each]));
    this.hasTimePerCall = data.hasCalls && value.nanosPerUnit !== 0 && !data.isComparison;
  }

  /** @param {(caller: number, callee: number, count: number, base: number) => void} visit */
  forEachCall(visit) {
    const coded = data.calls;
    for (let at = 0; at < coded.length; at += 5) {
      if (this.thread !== ALL_THREADS && coded[at + 2] !== this.thread) continue;
      visit(coded[at], coded[at + 1], coded[at + 3], coded[at + 4]);
    }
  }

  /**
   * The edges into and out of these functions, or only those among them.
   * @param {Iterable<number>} functions
   * @param {boolean} onlyAmong
   */
  edges(functions, onlyAmong = false) {
    const size = data.functions.length;
    // Shifted, to have room for ROOT and UNKNOWN.
    const marks = new Uint8Array(size - UNKNOWN);
    for (const fn of functions) marks[fn - UNKNOWN] = 1;
    /** @type {Map<number, Edge>} */
    const edges = new Map();
    /** @type {(caller: number, callee: number, adds: boolean) => Edge | undefined} */
    const find = (caller, callee, adds) => {
      if (marks[caller - UNKNOWN] + marks[callee - UNKNOWN] < (onlyAmong ? 2 : 1)) return undefined;
      const key = caller * size + callee;
      let edge = edges.get(key);
      if (!edge && adds) {
        edge = {caller, callee, cum: 0, calls: null, isDirect: false, isInlined: true, lastRow: -1};
        edges.set(key, edge);
      }
      return edge;
    };
    this.forEachCall((caller, callee, count) => {
      const edge = find(caller, callee, true);
      if (edge) edge.calls = (edge.calls ?? 0) + count;
    });

    const {begin, end, value} = this.rows;
    /** @type {(edge: Edge, row: number) => void} */
    const charge = (edge, row) => {
      if (edge.lastRow !== row) edge.cum += value[row];
      edge.lastRow = row;
    };
    for (let row = 0; row < begin.length; row++) {
      let caller = ROOT, countedCaller = ROOT;
      for (let frame = begin[row]; frame < end[row]; frame++) {
        const callee = stacks.fn[frame];
        const direct = caller !== ROOT && find(caller, callee, true);
        if (direct) {
          charge(direct, row);
          direct.isDirect = true;
          direct.isInlined &&= sites.isInlined[stacks.site[frame]] === 1;
        }
        if (this.calls[callee] !== null) {
          // The hooks see only instrumented functions, so their edges pass over the others.
          const passing = !(direct && caller === countedCaller) && find(countedCaller, callee, false);
          if (passing && passing.calls !== null) charge(passing, row);
          countedCaller = callee;
        }
        caller = callee;
      }
    }
    for (const edge of edges.values()) {
      // Some of the calls that have no caller may have been made here, so the count may be a part.
      const isOutOfLine = this.value.isSampled && edge.isDirect && !edge.isInlined;
      if (isOutOfLine && this.hasUnknownCaller[edge.callee]) edge.calls = null;
    }
    const isShown = new Set([ROOT, UNKNOWN, ...this.shown]);
    return [...edges.values()].filter(({caller, callee, cum, calls}) =>
      (cum !== 0 || calls) && isShown.has(caller) && isShown.has(callee));
  }

  /**
   * A function's values by file and line.
   * @param {number} fn
   */
  lines(fn) {
    /** @type {Map<number, Map<number, {flat: number, cum: number, lastRow: number}>>} */
    const files = new Map();
    const {begin, end, value} = this.rows;
    for (let row = 0; row < begin.length; row++) {
      for (let frame = begin[row]; frame < end[row]; frame++) {
        if (stacks.fn[frame] !== fn) continue;
        const site = stacks.site[frame];
        const lines = files.get(sites.file[site]) ?? new Map();
        const line = lines.get(sites.line[site]) ?? {flat: 0, cum: 0, lastRow: -1};
        files.set(sites.file[site], lines.set(sites.line[site], line));
        if (line.lastRow !== row) line.cum += value[row];
        if (frame === end[row] - 1) line.flat += value[row];
        line.lastRow = row;
      }
    }
    return files;
  }

  /**
   * The value of the stacks that hold a marked function.
   * @param {Uint8Array} marks
   */
  valueUnder(marks) {
    const {begin, end, value} = this.rows;
    let sum = 0;
    for (let row = 0; row < begin.length; row++) {
      let frame = begin[row];
      while (frame < end[row] && !marks[stacks.fn[frame]]) frame++;
      if (frame < end[row]) sum += value[row];
    }
    return sum;
  }

  /**
   * Largest first, by one of the sums and then by the others.
   * @param {number[]} functions
   * @param {Float64Array} sums
   */
  largest(functions, sums) {
    const {abs} = Math;
    return [...functions].sort((a, b) => abs(sums[b]) - abs(sums[a]) ||
      abs(this.cum[b]) - abs(this.cum[a]) || abs(this.calls[b] ?? 0) - abs(this.calls[a] ?? 0));
  }
}

/**
 * Marks the functions whose name holds the text, in any case, or matches it as an expression.
 * @param {string} text
 */
function findFunctions(text) {
  let pattern = /$^/;
  try {
    pattern = new RegExp(text, 'i');
  } catch {
    // Such as `operator(`, which is sought as it stands.
  }
  const lower = text.toLowerCase();
  return Uint8Array.from(data.functions,
    ({name}) => Number(name.toLowerCase().includes(lower) || pattern.test(name)));
}
