// How long the selected function's calls took.
'use strict';

/**
 * Both axes are logarithmic, so that two slow calls show beside a million quick ones.
 * @param {LatencyData} latency
 */
function histogram({bins, median, p99}) {
  const WIDTH = 368, TOP = 14, BOTTOM = 84, FEWEST_BINS = 24;
  const perDoubling = data.binsPerDoubling;
  const used = bins[bins.length - 1][0] - bins[0][0] + 1;
  const count = Math.max(FEWEST_BINS, used + 4), first = bins[0][0] - Math.floor((count - used) / 2);
  const step = WIDTH / count, most = Math.max(...bins.map(([, calls]) => calls));
  const startOf = (/** @type {number} */ bin) => 2 ** (bin / perDoubling);
  const xOf = (/** @type {number} */ time) => (Math.log2(Math.max(time, 1)) * perDoubling - first) * step;

  const multiples = count > 10 * perDoubling ? [1] : [1, 2, 5];
  const stride = Math.ceil(count / (24 * perDoubling));
  const ticks = Array.from({length: 20}, (_, power) => 10 ** (power * stride))
    .flatMap((decade) => multiples.map((multiple) => multiple * decade))
    .filter((time) => xOf(time) > 12 && xOf(time) < WIDTH - 12);
  const marks = xOf(p99) - xOf(median) < 36 ? {median} : {median, p99};
  return svg('svg', {'id': 'histogram', 'viewBox': `0 0 ${WIDTH} 100`, 'role': 'img',
                     'aria-label': 'Calls by duration'},
    ticks.flatMap((time) => [svg('line', {x1: xOf(time), x2: xOf(time), y1: TOP, y2: BOTTOM + 3}),
      svg('text', {x: xOf(time), y: BOTTOM + 14}, formatTime(time))]),
    svg('line', {x1: 0, x2: WIDTH, y1: BOTTOM, y2: BOTTOM}),
    bins.map(([bin, calls]) => {
      const height = (BOTTOM - TOP - 4) * Math.log(1 + calls) / Math.log(1 + most);
      const range = `${formatTime(bin && startOf(bin))} to ${formatTime(startOf(bin + 1))}`;
      return svg('rect', {x: (bin - first) * step, y: BOTTOM - height, width: step * 0.88, height},
        svg('title', {}, `${counted(calls, 'call')}, ${range}`));
    }),
    Object.entries(marks).flatMap(([name, time]) => [
      svg('line', {class: 'mark', x1: xOf(time), x2: xOf(time), y1: TOP - 2, y2: BOTTOM}),
      svg('text', {x: xOf(time), y: TOP - 5}, name)]));
}

/** @param {LatencyData} latency */
const latencySection = (latency) => html('div', {id: 'latency'},
  html('h3', {}, `Duration of ${counted(latency.calls, 'timed call')}`,
    data.isComparison && ', without the base'),
  histogram(latency),
  figureList([['Total', formatTime(latency.total)], ['Mean', formatTime(latency.mean)],
    ['Median', formatTime(latency.median)], ['99th percentile', formatTime(latency.p99)],
    ['Maximum', formatTime(latency.max)]]));
