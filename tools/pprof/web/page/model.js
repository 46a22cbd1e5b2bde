// The profile's figures, as report/graph.h computed them. The page adds up only what depends on the
// user's input: the frames of the flame graph, the value under a search, and a span of time.
'use strict';

/** @type {PageData} */
const data = JSON.parse(document.getElementById('data')?.textContent ?? '');

const ALL_THREADS = -1;
const ROOT = -1;  // In place of a caller.

// The functions of stack s, root first, are at starts[s] up to starts[s + 1].
const stacks = (() => {
  const coded = data.stacks;
  const starts = [0];
  for (let at = 0; at < coded.length; at += 2 + coded[at + 1]) {
    starts.push(starts[starts.length - 1] + coded[at] + coded[at + 1]);
  }
  const fn = new Int32Array(starts[starts.length - 1]);
  for (let stack = 0, at = 0; at < coded.length; stack++) {
    const shared = coded[at++];
    at++;
    if (shared > 0) fn.copyWithin(starts[stack], starts[stack - 1], starts[stack - 1] + shared);
    for (let frame = starts[stack] + shared; frame < starts[stack + 1]; frame++) fn[frame] = coded[at++];
  }
  return {starts: Int32Array.from(starts), fn};
})();

{
  const unpack = (/** @type {string} */ text) => text.replace(/\t(\d+)\t/g, (_, piece) => data.namePieces[piece]);
  data.namePieces.forEach((piece, i) => (data.namePieces[i] = unpack(piece)));
  for (const fn of data.functions) fn.fullName = unpack(fn.fullName);
}

const functionsByName = new Map(data.functions.flatMap(({name}, fn) => (name ? [[name, fn]] : [])));
const overheadRow = functionsByName.get('[instrumentation overhead]');

/**
 * Gives a list the zeros back that it needs for that length.
 * @type {(list: number, length?: number) => number[]}
 */
function readList(list, length = 0) {
  /** @type {number[]} */
  const numbers = [];
  for (const each of JSON.parse(`[${data.lists[list]}]`)) {
    if (typeof each === 'number') numbers.push(each);
    else for (let left = each[1]; left > 0; left--) numbers.push(each[0]);
  }
  while (numbers.length < length) numbers.push(0);
  return numbers;
}

/** @type {(table: number, count: number) => number[][]} The first so many. */
function readColumns(table, count) {
  const [length, ...lists] = readList(table, 1 + count);
  return lists.slice(0, count).map((list) => readList(list, length));
}

const KEY_WIDTHS = {nodes: 1, edges: 2, lines: 3, sites: 4};
const keyColumns = Object.fromEntries(Object.entries(KEY_WIDTHS).map(([kind, width], i) =>
  [kind, once(() => readColumns(readList(data.keys)[i] ?? 0, width))]));

/**
 * Hands `make` the key and the figures of each row. It must name every column.
 * @template Row
 * @param {Record<string, number>} tables
 * @param {keyof KEY_WIDTHS} kind
 * @param {(...cells: number[]) => Row} make
 */
function readFigures(tables, kind, make) {
  const keys = keyColumns[kind]();
  const [isThere, ...figures] = readColumns(tables[kind], 1 + make.length - keys.length);
  const columns = [...keys, ...figures];
  const rows = [], cells = columns.map(() => 0);
  for (let row = 0; row < isThere.length; row++) {
    if (!isThere[row]) continue;
    for (let i = 0; i < cells.length; i++) cells[i] = columns[i][row];
    rows.push(make(...cells));
  }
  return rows;
}

/**
 * @template T
 * @param {() => T} compute
 * @returns {() => T}
 */
function once(compute) {
  /** @type {T | undefined} */
  let result;
  return () => (result ??= compute());
}

/**
 * Finds the rows that have a function in one field.
 * @template {string} Field
 * @template {Record<Field, number>} Row
 * @param {() => Row[]} rows
 * @param {Field} field
 * @returns {(fn: number) => Row[]}
 */
function lookUpBy(rows, field) {
  const groups = once(() => {
    /** @type {Map<number, Row[]>} */
    const map = new Map();
    for (const row of rows()) {
      if (!map.get(row[field])?.push(row)) map.set(row[field], [row]);
    }
    return map;
  });
  return (fn) => groups().get(fn) ?? [];
}

/** Stacks with their values. The functions of row r, root first, are fn[begin[r]] up to fn[end[r]]. */
class Rows {
  /** @param {Int32Array} fn */
  constructor(fn) {
    this.fn = fn;
    /** @type {number[]} */ this.begin = [];
    /** @type {number[]} */ this.end = [];
    /** @type {number[]} */ this.value = [];
    /** @type {number[]} */ this.base = [];
    this.length = 0;
  }

  /** @type {(begin: number, end: number, value: number, base: number) => void} */
  add(begin, end, value, base) {
    this.begin.push(begin);
    this.end.push(end);
    this.value.push(value);
    this.length = this.base.push(base);
  }

  /**
   * Those that have a value in a thread.
   * @type {(table: number, thread: number, factor: number) => Rows}
   */
  static read(table, thread, factor) {
    const rows = new Rows(stacks.fn), [steps, threads, values, bases] = readColumns(table, 4);
    for (let at = 0, stack = 0, lastStack = -1; at < steps.length; at++) {
      stack += steps[at];
      if (thread !== ALL_THREADS && threads[at] !== thread) continue;
      if (stack !== lastStack) rows.add(stacks.starts[stack], stacks.starts[stack + 1], 0, 0);
      lastStack = stack;
      rows.value[rows.length - 1] += values[at] * factor;
      rows.base[rows.length - 1] += bases[at] * factor;
    }
    return rows;
  }
}

/**
 * @typedef {object} Edge
 * @property {number} caller A function, or ROOT for the calls of a root and from an unknown caller.
 * @property {number} callee
 * @property {number} cum
 * @property {number} baseCum
 * @property {number | null} calls Only if it is exact.
 * @property {number} baseCalls
 * @property {boolean} isIndirect Counted across other code, whose edges have its value too.
 */

/**
 * The part of an edge that leaves from one line, which is 0 if it is not known.
 * @typedef {Pick<Edge, 'caller' | 'callee' | 'cum' | 'calls' | 'baseCalls'> & {file: number, line: number}} Site
 */

const hasFigure = (/** @type {Site} */ {cum, calls}) => cum !== 0 || calls !== null;

/** @type {(value: ValueData, isOwn: boolean) => FiguresData} */
const figuresOf = (value, isOwn) => data.figures[value.figures + Number(isOwn)];

/**
 * The totals of a slice, and the numbers of its tables.
 * @type {(list: number, factor: number) => Record<string, number>}
 */
function readSlice(list, factor) {
  const [nodes, edges, lines, sites, total, totalCalls, baseTotal, caveats] = readList(list, 8);
  return {nodes, edges, lines, sites, total: total * factor, totalCalls, baseTotal: baseTotal * factor, caveats};
}

/** @type {(value: ValueData, isOwn: boolean) => Record<string, number>[]} */
const threadTotals = (value, isOwn) => readList(figuresOf(value, isOwn).slices, 1 + data.threads.length)
  .slice(1).map((list) => readSlice(list, value.factor));

/** The figures of one value and one thread. In a comparison each is a change, beside its base. */
class Slice {
  /**
   * @param {ValueData} value
   * @param {number} thread
   * @param {boolean} isOwn
   */
  constructor(value, thread, isOwn) {
    const {factor} = value, figures = figuresOf(value, isOwn);
    const about = readSlice(readList(figures.slices)[1 + thread] ?? 0, factor);
    this.value = value;
    this.thread = thread;
    this.isOwn = isOwn;
    this.total = about.total;
    this.baseTotal = about.baseTotal;
    this.totalCalls = about.totalCalls;
    // What 100% stands for.
    this.whole = data.isComparison ? this.baseTotal : this.total;
    this.notes = data.caveats[about.caveats];
    /** @type {Span | undefined} */
    this.span = undefined;
    this.hasCalls = data.hasCalls;
    this.hasTimePerCall = data.hasCalls && value.nanosPerUnit !== 0 && !data.isComparison;
    this.latencies = new Map(data.latencies.filter((each) => each.thread === thread)
      .map((each) => [each.fn, each]));

    const byFunction = () => new Float64Array(data.functions.length);
    this.flat = byFunction();
    this.cum = byFunction();
    this.baseFlat = byFunction();
    this.baseCum = byFunction();
    // As if there were no --focus and --ignore, so that they can be divided by the calls.
    this.wholeFlat = byFunction();
    this.wholeCum = byFunction();
    /** @type {(number | null)[]} */
    this.calls = data.functions.map(({isCounted}) => (isCounted ? 0 : null));
    this.baseCalls = byFunction();
    /** With --own, the calls of the hidden functions that are charged to each. */
    this.libraryCalls = byFunction();
    this.baseLibraryCalls = byFunction();
    /** @type {Map<number, {calls: number, baseCalls: number}>} */
    this.fromUnknown = new Map();
    /** The functions that have a row. */
    this.shown = readFigures(about, 'nodes', (fn, flat, cum, wholeFlat, wholeCum, hasCalls, calls, hasUnknown,
      unknown, library, baseFlat, baseCum, baseCalls, baseUnknown, baseLibrary) => {
      this.flat[fn] = flat * factor;
      this.cum[fn] = cum * factor;
      this.baseFlat[fn] = baseFlat * factor;
      this.baseCum[fn] = baseCum * factor;
      this.wholeFlat[fn] = wholeFlat * factor;
      this.wholeCum[fn] = wholeCum * factor;
      this.calls[fn] = hasCalls ? calls : null;
      this.baseCalls[fn] = baseCalls;
      this.libraryCalls[fn] = library;
      this.baseLibraryCalls[fn] = baseLibrary;
      if (hasUnknown) this.fromUnknown.set(fn, {calls: unknown, baseCalls: baseUnknown});
      return fn;
    });

    this.readRows = once(() =>
      Rows.read(thread === ALL_THREADS ? figures.rows : figures.threadRows, thread, factor));
    /** @type {() => Edge[]} */
    this.readEdges = once(() => readFigures(about, 'edges',
      (caller, callee, cum, hasCalls, calls, isIndirect, baseCum, baseCalls) => ({
        caller, callee, cum: cum * factor, baseCum: baseCum * factor, calls: hasCalls ? calls : null,
        baseCalls, isIndirect: isIndirect === 1,
      })));
    /** @type {() => Site[]} */
    this.readSites = once(() => readFigures(about, 'sites', (caller, callee, file, line, cum, hasCalls, calls, baseCalls) =>
      ({caller, callee, file, line, cum: cum * factor, calls: hasCalls ? calls : null, baseCalls})));
    this.readLines = () => readFigures(about, 'lines', (fn, file, line, flat, cum) =>
      ({fn, file, line, flat: flat * factor, cum: cum * factor}));
    this.edgesFrom = lookUpBy(() => this.readEdges(), 'caller');
    this.edgesInto = lookUpBy(() => this.readEdges(), 'callee');
    this.sitesFrom = lookUpBy(() => this.readSites(), 'caller');
    this.sitesInto = lookUpBy(() => this.readSites(), 'callee');
    this.lines = lookUpBy(() => this.readLines(), 'fn');
  }

  get rows() {
    return this.readRows();
  }

  get edges() {
    return this.readEdges();
  }

  /**
   * The same thread in another value, if the profile has it.
   * @param {string} name
   * @returns {Slice | undefined}
   */
  withValue(name) {
    const value = data.values.find((each) => each.name === name);
    return value && new Slice(value, this.thread, this.isOwn);
  }

  /**
   * The value of the stacks that hold a marked function.
   * @param {Uint8Array} marks
   */
  valueUnder(marks) {
    const {fn, begin, end, value} = this.rows;
    let sum = 0;
    for (let row = 0; row < begin.length; row++) {
      let frame = begin[row];
      while (frame < end[row] && !marks[fn[frame]]) frame++;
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

const isCalls = (/** @type {Slice} */ slice) => data.hasCalls && slice.value.name === 'calls';
