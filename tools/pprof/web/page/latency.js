// How long the selected function's calls took.
'use strict';

const latencySection = (() => {
  const WIDTH = 368, LEFT = 34, TOP = 16, BOTTOM = 96, FEWEST_BINS = 24;
  const startOf = (/** @type {number} */ bin) => 2 ** (bin / data.binsPerDoubling);
  const compact = new Intl.NumberFormat('en-US', {notation: 'compact'});

  /**
   * Each bin that has calls, with those that took as long or longer.
   * @param {LatencyData} latency
   */
  function barsOf(latency) {
    let left = latency.calls;
    return latency.bins.map(([bin, calls]) => {
      const tail = left;
      left -= calls;
      const start = formatTime(bin && startOf(bin));
      return {bin, calls, tail, start, range: `${start} to ${formatTime(startOf(bin + 1))}`};
    });
  }
  /** @typedef {ReturnType<typeof barsOf>[number]} Bar */

  /**
   * For each bar, its slowest call, if the timeline has kept that. A bar's calls are known by their
   * rank, since it holds whole buckets, whose edges are not its own.
   * @type {(slice: Slice, fn: number) => (bar: Bar) => TimeBar | undefined}
   */
  function callsInTimeline(slice, fn) {
    if (timelines.length === 0) return () => undefined;
    const BUCKET = 1.125;
    const slowest = once(() => timelineOf(slice).slowest(slice.thread, (bar) => bar.fn === fn && !bar.lane.isSampled && !bar.isUnfinished));
    return ({bin, calls, tail}) => {
      const fits = (/** @type {TimeBar | undefined} */ call) => call !== undefined &&
        call.took * BUCKET >= Math.max(startOf(bin), timelineOf(slice).about.shortestCall) && call.took <= startOf(bin + 1) * BUCKET;
      return [slowest()[tail - calls], slowest().find(({took}) => took < startOf(bin + 1))].find(fits);
    };
  }

  /**
   * Both axes are logarithmic, so that two slow calls show beside a million quick ones.
   * @type {(latency: LatencyData, bars: Bar[], point: (bar: Bar) => void, follow: () => void) => SVGElement}
   */
  function histogram({median, p99}, bars, point, follow) {
    const perDoubling = data.binsPerDoubling;
    const used = bars[bars.length - 1].bin - bars[0].bin + 1;
    const count = Math.max(FEWEST_BINS, used + 4), first = bars[0].bin - Math.floor((count - used) / 2);
    const step = (WIDTH - LEFT) / count;
    const decades = Math.max(1, Math.ceil(Math.log10(Math.max(...bars.map(({calls}) => calls)))));
    const xOf = (/** @type {number} */ time) => LEFT + (Math.log2(Math.max(time, 1)) * perDoubling - first) * step;
    // One call stands half a decade high.
    const yOf = (/** @type {number} */ calls) => BOTTOM - (BOTTOM - TOP) * (Math.log10(calls) + 0.5) / (decades + 0.5);

    const multiples = count > 12 * perDoubling ? [1] : count > 8 * perDoubling ? [1, 3] : [1, 2, 5];
    const stride = Math.ceil(count / (24 * perDoubling));
    const times = Array.from({length: 20}, (_, power) => 10 ** (power * stride))
      .flatMap((decade) => multiples.map((multiple) => multiple * decade))
      .filter((time) => xOf(time) > LEFT + 4 && xOf(time) < WIDTH - 12);
    const levels = Array.from({length: decades + 1}, (_, power) => 10 ** power)
      .filter((_, power) => power % Math.ceil(decades / 5) === 0);
    const marks = xOf(p99) - xOf(median) < 36 ? {median} : {median, p99};
    const middleOf = (/** @type {Bar} */ {bin}) => LEFT + (bin - first + 0.5) * step;
    const rects = bars.map((bar) => svg('rect',
      {x: middleOf(bar) - step * 0.44, y: yOf(bar.calls), width: step * 0.88, height: BOTTOM - yOf(bar.calls)},
      svg('title', {}, `${counted(bar.calls, 'call')}, ${bar.range}`)));

    /** @param {Event} event Anywhere in the drawing, it means the nearest bar. */
    function pointAtNearest(event) {
      const {left, width} = drawing.getBoundingClientRect();
      const x = (/** @type {PointerEvent} */ (event).clientX - left) * WIDTH / width;
      const distances = bars.map((bar) => Math.abs(middleOf(bar) - x));
      const nearest = distances.indexOf(Math.min(...distances));
      rects.forEach((rect, i) => rect.classList.toggle('pointed', i === nearest));
      point(bars[nearest]);
    }
    const drawing = svg('svg', {
      'id': 'histogram', 'viewBox': `0 0 ${WIDTH} ${BOTTOM + 18}`, 'role': 'img',
      'aria-label': 'Calls by duration', 'pointermove': pointAtNearest, 'pointerdown': pointAtNearest, 'click': follow,
    },
    svg('text', {class: 'level', x: LEFT - 4, y: TOP - 8}, 'calls'),
    levels.flatMap((calls) => [svg('line', {x1: LEFT, x2: WIDTH, y1: yOf(calls), y2: yOf(calls)}),
      svg('text', {class: 'level', x: LEFT - 4, y: yOf(calls) + 4}, compact.format(calls))]),
    times.flatMap((time) => [svg('line', {x1: xOf(time), x2: xOf(time), y1: TOP, y2: BOTTOM + 3}),
      svg('text', {x: xOf(time), y: BOTTOM + 14}, formatTime(time))]),
    svg('line', {x1: LEFT, x2: WIDTH, y1: BOTTOM, y2: BOTTOM}),
    rects,
    Object.entries(marks).flatMap(([name, time]) => [
      svg('line', {class: 'mark', x1: xOf(time), x2: xOf(time), y1: TOP - 2, y2: BOTTOM}),
      svg('text', {x: xOf(time), y: TOP - 6}, name)]));
    return drawing;
  }

  /** @type {(bars: Bar[], linkOf: (bar: Bar, text: string) => HTMLElement | undefined) => HTMLElement} */
  const countTable = (bars, linkOf) => html('details', {}, html('summary', {}, 'Calls by duration'),
    html('table', {id: 'durations'},
      html('thead', {}, html('tr', {},
        html('th', {class: 'name'}, 'Duration'), html('th', {}, 'Calls'), html('th', {}, 'This or longer'))),
      html('tbody', {}, bars.map((bar) => html('tr', {}, html('td', {class: 'name'}, linkOf(bar, bar.range) ?? bar.range),
        html('td', {}, formatCount(bar.calls)), html('td', {}, formatCount(bar.tail)))))));

  return (/** @type {Slice} */ slice, /** @type {LatencyData} */ latency) => {
    const bars = barsOf(latency), reading = html('p', {id: 'reading'}), callOf = callsInTimeline(slice, latency.fn);
    /** @type {(bar: Bar, text: string) => HTMLElement | undefined} */
    function linkOf(bar, text) {
      const call = callOf(bar);
      return call && html('button', {class: 'plain place', click: () => timelinePanel.goTo(timelineOf(slice), call)}, text);
    }
    /** @param {Bar} bar */
    function point(bar) {
      const {start, range, calls, tail} = bar, link = linkOf(bar, 'show in the timeline');
      drawing.classList.toggle('leads', link !== undefined);
      setChildren(reading, `${range}: ${counted(calls, 'call')}`, timelines.length > 0 && [' · ', link ?? 'not in the timeline'], html('br'),
        `${start} or more: ${counted(tail, 'call')} (${Number((100 * tail / latency.calls).toPrecision(3))}%)`);
    }
    const drawing = histogram(latency, bars, point, () => reading.querySelector('button')?.click());
    point(bars.filter(({bin}) => startOf(bin) <= latency.p99).at(-1) ?? bars[0]);
    return html('div', {id: 'latency'},
      html('h3', {}, `Elapsed time of ${counted(latency.calls, 'timed call')}`),
      html('p', {class: 'note'}, 'From entry to return, with any waiting.',
        data.isComparison && ' The base is left out.',
        slice.span !== undefined && ' These are of the whole run.',
        data.selectsStacks && ' These are all its calls: --focus, --ignore and --show_from do not apply.'),
      drawing,
      reading,
      figureList([['Elapsed in all', formatTime(latency.total)], ['Mean', formatTime(latency.mean)],
        ['Median', formatTime(latency.median)], ['99th percentile', formatTime(latency.p99)],
        ['Maximum', formatTime(latency.max)]]),
      countTable(bars, linkOf));
  };
})();
