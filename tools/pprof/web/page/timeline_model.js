// The timeline's events, as report/timeline_view.h laid them out. Times are in nanoseconds.
'use strict';

/**
 * @template Row
 * @param {string} text
 * @param {(...cells: number[]) => Row} make It must name every column.
 */
function readRows(text, make) {
  const numbers = JSON.parse(`[${text}]`), rows = [];
  for (let at = 0; at < numbers.length; at += make.length) rows.push(make(...numbers.slice(at, at + make.length)));
  return rows;
}

/**
 * The first position at which `isPast` holds. It must hold for all after that.
 * @template T
 * @param {T[]} list
 * @param {(each: T) => boolean} isPast
 */
function firstWhere(list, isPast, low = 0) {
  for (let high = list.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (isPast(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @typedef {{start: number, end: number}} Span */

/**
 * A call, or in a lane without calls, a function that samples in a row had in their stacks.
 * @typedef {Span & {lane: Lane, index: number, row: number, fn: number, took: number, isUnfinished: boolean}} TimeBar
 */
/** @typedef {Span & {thread: number, stack: number, state: number, cpu: number, wall: number}} TimeSample */
/** @typedef {Span & {thread: number, stack: number, lock: number, isUnfinished: boolean}} LockWait */

const weightOf = (/** @type {TimeSample} */ {cpu, wall}) => wall || cpu;

/**
 * How much of an event lies in a span, from 0 to 1.
 * @type {(event: Span, span: Span) => number}
 */
function shareIn({start, end}, span) {
  if (start === end) return Number(start >= span.start && start <= span.end);
  return Math.max(0, Math.min(end, span.end) - Math.max(start, span.start)) / (end - start);
}

class Lane {
  /**
   * @param {LaneData} given
   * @param {number} number
   */
  constructor(given, number) {
    this.number = number;
    this.title = given.title;
    this.threads = given.threads;
    this.isSampled = given.isSampled;
    this.rowCount = given.rows;
    this.hasWaits = given.waits !== '';
    /** @type {() => TimeBar[]} */
    this.bars = once(() => {
      let start = 0, index = 0;
      return readRows(given.bars, (step, length, row, fn, took, isUnfinished) => ({
        lane: this, index: index++, start: (start += step), end: start + length, row, fn, took,
        isUnfinished: isUnfinished === 1,
      }));
    });
    this.rows = once(() => this.inRows(this.bars()));
    /** For each row, the time that its bars cover. */
    this.covered = once(() => this.rows().map((row) => row.reduce((sum, {start, end}) => sum + end - start, 0)));
    /** @type {() => TimeSample[]} */
    this.samples = once(() => readRows(given.samples, (start, end, thread, stack, state, cpu, wall) =>
      ({start, end, thread, stack, state, cpu, wall})));
    /** @type {() => LockWait[]} */
    this.waits = once(() => readRows(given.waits, (start, end, thread, stack, lock, isUnfinished) =>
      ({start, end, thread, stack, lock, isUnfinished: isUnfinished === 1})));
  }

  /** Within a row, bars are in order and do not overlap. */
  inRows(/** @type {TimeBar[]} */ bars) {
    /** @type {TimeBar[][]} */
    const rows = Array.from({length: this.rowCount}, () => []);
    for (const bar of bars) rows[bar.row].push(bar);
    return rows;
  }
}

class Timeline {
  /** @param {TimelineData} given */
  constructor(given) {
    this.about = given;
    /** @type {Span} */
    this.whole = {start: 0, end: Math.max(1, given.duration)};
    this.lanes = given.lanes.map((lane, number) => new Lane(lane, number));
    this.places = once(() => readRows(given.places, (fn, file, line) => ({fn, file, line})));
    /** @type {() => number[][]} Each has its places, root first. */
    this.stacks = once(() => {
      const numbers = JSON.parse(`[${given.stacks}]`), list = [];
      for (let at = 0; at < numbers.length; at += 1 + numbers[at]) list.push(numbers.slice(at + 1, at + 1 + numbers[at]));
      return list;
    });
  }

  /** @param {number} thread */
  lanesOf(thread) {
    return this.lanes.filter(({threads}) => thread === ALL_THREADS || threads.includes(thread));
  }

  /**
   * Slowest first.
   * @type {(thread: number, accepts: (bar: TimeBar) => boolean) => TimeBar[]}
   */
  slowest(thread, accepts) {
    const lengthOf = (/** @type {TimeBar} */ bar) => (bar.lane.isSampled ? bar.end - bar.start : bar.took);
    return this.lanesOf(thread).flatMap((lane) => lane.bars().filter(accepts)).sort((a, b) => lengthOf(b) - lengthOf(a));
  }
}

const timelines = data.timelines.map((given) => once(() => new Timeline(given)));
const timelineOf = (/** @type {{isOwn: boolean}} */ {isOwn}) => timelines[Number(isOwn)]();

/** @type {(span: Span) => string} For the state. */
const spanText = ({start, end}) => `${Math.round(start)}_${Math.round(end)}`;

/** @type {(text: string) => Span | undefined} */
function parseSpan(text) {
  const [start, end] = text.split('_').map(Number), last = data.timelines[0]?.duration ?? 0;
  return start >= 0 && start < last && end > start ? {start, end: Math.min(end, last)} : undefined;
}

/**
 * A moment of the run, with the digits that tell it from one that is `step` away.
 * @type {(time: number, step: number) => string}
 */
function formatMoment(time, step) {
  if (time === 0) return '0';
  const [symbol, size] = UNITS.time.filter(([, limit]) => time >= limit).at(-1) ?? UNITS.time[0];
  const digits = Math.min(Math.log10(size), Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)));
  return `${Number((time / size).toFixed(digits))} ${symbol}`;
}

/** @param {Span} span */
const formatSpan = ({start, end}) =>
  [start, end].map((time) => formatMoment(time, Math.max(1, end - start) / 100)).join(' to ');
