// The figures of a span of time that the user has chosen, from the timeline's samples and waits.
'use strict';

/**
 * What a value takes from each of a lane's events, or undefined if the timeline lacks that value.
 * @type {(value: ValueData, states: string[]) => ((lane: Lane, span: Span) => [TimeSample | LockWait, number][]) | undefined}
 */
function amountsOf({name, state, nanosPerUnit}, states) {
  const ofSamples = (/** @type {(sample: TimeSample) => number} */ amount) =>
    (/** @type {Lane} */ lane, /** @type {Span} */ span) => lane.samples().map((sample) =>
      /** @type {[TimeSample, number]} */ ([sample, amount(sample) * shareIn(sample, span) / nanosPerUnit]));
  const ofWaits = (/** @type {(wait: LockWait, span: Span) => number} */ amount) =>
    (/** @type {Lane} */ lane, /** @type {Span} */ span) => lane.waits().map((wait) =>
      /** @type {[LockWait, number]} */ ([wait, amount(wait, span)]));
  if (state !== '') return ofSamples((sample) => (states[sample.state] === state ? sample.wall : 0));
  if (name === 'wall') return ofSamples(({wall}) => wall);
  if (name === 'delay') return ofWaits((wait, span) => (wait.end - wait.start) * shareIn(wait, span));
  if (name === 'contentions') return ofWaits((wait, span) => Number(shareIn(wait, span) > 0));
  return (name === 'cpu' || name === 'samples') && nanosPerUnit > 0 ? ofSamples(({cpu}) => cpu) : undefined;
}

/** @template Row */
class Sums {
  /** @type {Map<string | number, Row & {cum: number, stack: number}>} */
  rows = new Map();

  /**
   * A stack counts once in each figure, however often recursion repeats its frames.
   * @type {(key: string | number, stack: number, amount: number, make: () => Row) => Row}
   */
  add(key, stack, amount, make) {
    const row = this.rows.get(key) ?? {...make(), cum: 0, stack: -1};
    this.rows.set(key, row);
    if (row.stack !== stack) row.cum += amount;
    row.stack = stack;
    return row;
  }
}

/** Exact calls are known only for the whole run, so it has none. */
class SpanSlice extends Slice {
  /**
   * @param {ValueData} value
   * @param {number} thread
   * @param {boolean} isOwn
   * @param {Span} span
   */
  constructor(value, thread, isOwn, span) {
    super(value, thread, isOwn);
    const timeline = timelineOf(this), {shortestWait, states} = timeline.about;
    /** @type {Map<number, number>} */
    const byStack = new Map();
    const amounts = amountsOf(value, states);
    for (const [event, amount] of timeline.lanesOf(thread).flatMap((lane) => amounts?.(lane, span) ?? [])) {
      if (amount === 0 || (thread !== ALL_THREADS && event.thread !== thread)) continue;
      byStack.set(event.stack, (byStack.get(event.stack) ?? 0) + amount);
    }
    this.span = span;
    this.hasCalls = this.hasTimePerCall = false;
    this.calls.fill(null);
    this.fromUnknown.clear();
    const lacksWaits = shortestWait > 0 && ['delay', 'contentions'].includes(value.name);
    this.notes = lacksWaits ? [`A span has only the waits of ${formatTime(shortestWait)} or more.`] : [];
    this.addUp(timeline, byStack);
  }

  /** @type {(timeline: Timeline, byStack: Map<number, number>) => void} */
  addUp(timeline, byStack) {
    const places = timeline.places(), rows = new Rows(Int32Array.from(
      [...byStack.keys()].flatMap((stack) => timeline.stacks()[stack].map((place) => places[place].fn))));
    /** @type {Sums<{fn: number, flat: number}>} */ const nodes = new Sums();
    /** @type {Sums<{fn: number, file: number, line: number, flat: number}>} */ const lines = new Sums();
    /** @type {Sums<Omit<Edge, 'cum'>>} */ const edges = new Sums();
    /** @type {Sums<Omit<Site, 'cum'>>} */ const sites = new Sums();
    const NO_CALLS = {calls: null, baseCalls: 0, baseCum: 0, isIndirect: false};
    this.total = 0;
    for (const [stack, amount] of byStack) {
      const path = timeline.stacks()[stack].map((place) => places[place]), begin = rows.end.at(-1) ?? 0;
      rows.add(begin, begin + path.length, amount, 0);
      this.total += amount;
      path.forEach(({fn, file, line}, depth) => {
        const key = `${fn} ${file} ${line}`, callee = path[depth + 1]?.fn;
        const node = nodes.add(fn, stack, amount, () => ({fn, flat: 0}));
        const ownLine = lines.add(key, stack, amount, () => ({fn, file, line, flat: 0}));
        if (callee === undefined) {
          node.flat += amount;
          ownLine.flat += amount;
          return;
        }
        edges.add(fn * data.functions.length + callee, stack, amount, () => ({caller: fn, callee, ...NO_CALLS}));
        sites.add(`${key} ${callee}`, stack, amount, () => ({caller: fn, callee, file, line, ...NO_CALLS}));
      });
    }
    this.whole = this.total;
    this.flat.fill(0);
    this.cum.fill(0);
    this.shown = [...nodes.rows.values()].map(({fn, flat, cum}) => {
      this.flat[fn] = flat;
      this.cum[fn] = cum;
      return fn;
    });
    this.readRows = () => rows;
    this.readEdges = once(() => [...edges.rows.values()]);
    this.readSites = () => [...sites.rows.values()];
    this.readLines = () => [...lines.rows.values()];
  }

  /** @override */
  withValue(/** @type {string} */ name) {
    const value = data.values.find((each) => each.name === name);
    return value && isInTimeline(value) ? new SpanSlice(value, this.thread, this.isOwn, this.span) : undefined;
  }
}

const isInTimeline = (/** @type {ValueData} */ value) => timelines.length > 0 && amountsOf(value, []) !== undefined;

/**
 * For a name that the profile lacks: its first value, and all threads.
 * @type {(valueName: string, threadName: string, isOwn: boolean, spanName: string) => Slice}
 */
function sliceOf(valueName, threadName, isOwn, spanName) {
  const value = data.values.find(({name}) => name === valueName) ?? data.values[data.firstValue];
  const thread = threadName ? data.threads.indexOf(threadName) : ALL_THREADS, span = parseSpan(spanName);
  return span && isInTimeline(value)
    ? new SpanSlice(value, thread, isOwn && data.hasOwn, span) : new Slice(value, thread, isOwn && data.hasOwn);
}
