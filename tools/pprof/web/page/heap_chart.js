// The heap's size against time, in a band for each of the largest stacks.
'use strict';

/** @type {Panel} */
const heapPanel = (() => {
  const LEFT = 64, RIGHT = 20, TOP = 26, BELOW = 24, NAMED_CALLERS = 2;
  const BAND_HUES = [26, 205, 140, 285, 52, 345, 175, 240];
  const panel = byId('heap');
  const formatBytes = (/** @type {number} */ bytes) => formatAmount(bytes, 'bytes', data.unit);
  const colourOf = (/** @type {number} */ band) =>
    (band < 0 ? 'var(--line)' : `hsl(${BAND_HUES[band]} 62% ${isDark() ? 46 : 60}%)`);
  const chartOf = (/** @type {Slice} */ slice) => data.heapCharts[Number(slice.isOwn)];

  /** The snapshot whose figures are listed. */
  function pointedIn(/** @type {HeapChartData} */ chart) {
    const at = state.moment === '' ? chart.peak : Number(state.moment);
    return at in chart.times ? at : chart.peak;
  }

  /**
   * Round numbers from 0 to `end`.
   * @type {(end: number, most: number, base: number) => number[]}
   */
  function ticksTo(end, most, base) {
    const unit = base ** Math.floor(Math.log(end) / Math.log(base));
    const decade = 10 ** Math.floor(Math.log10(end / unit / most));
    const step = unit * decade * ([1, 2, 5].find((each) => end / (unit * decade * each) <= most) ?? 10);
    return Array.from({length: Math.floor(end / step) + 1}, (_, i) => i * step);
  }

  /**
   * What tells a stack from the others: its first functions, and where it parts from the likest.
   * @type {(bands: BandData[], band: BandData) => Child[]}
   */
  function labelOf(bands, {functions}) {
    const shared = Math.max(0, ...bands.filter((other) => other.functions !== functions).map((other) => {
      const parting = functions.findIndex((fn, depth) => other.functions[depth] !== fn);
      return parting < 0 ? functions.length - 1 : parting;
    }));
    const depths = [...functions.keys()].filter((depth) => depth <= NAMED_CALLERS || depth === shared);
    return depths.flatMap((depth, i) => [
      i > 0 && html('span', {class: 'muted'}, depth === depths[i - 1] + 1 ? ' ← ' : ' ← … ← '),
      html('button', {class: 'plain', click: () => select(functions[depth])}, nameParts(data.functions[functions[depth]].name)),
    ]);
  }

  /** @type {(chart: HeapChartData, width: number, height: number, point: (at: number, keeps: boolean) => void) => [SVGElement, (at: number) => void]} */
  function draw({times, bytes, highest, bands, peak}, width, height, point) {
    const end = Math.max(1, times[times.length - 1]), top = Math.max(1, ...highest), bottom = height - BELOW;
    const xOf = (/** @type {number} */ time) => LEFT + (width - LEFT - RIGHT) * time / end;
    const yOf = (/** @type {number} */ size) => bottom - (bottom - TOP) * size / top;
    /** A snapshot holds until the next, and the last is at least a pixel wide. */
    const area = (/** @type {number[]} */ sizes) =>
      `M${LEFT} ${bottom}${sizes.map((size, at) => `H${xOf(times[at])}V${yOf(size)}`).join('')}h1V${bottom}Z`;
    let sums = times.map(() => 0);
    const layers = bands.map((band, i) => {
      sums = sums.map((sum, at) => sum + band.bytes[at]);
      return svg('path', {class: 'band', d: area(sums), fill: colourOf(i)});
    }).reverse();
    const cursor = svg('line', {class: 'cursor', y1: TOP - 4, y2: bottom});
    const peakX = xOf(times[peak]);

    /** @param {Event} event */
    function pointAt(event) {
      const x = /** @type {PointerEvent} */ (event).clientX - drawing.getBoundingClientRect().left;
      const at = Math.max(0, times.filter((time) => xOf(time) <= x).length - 1);
      point(Math.abs(x - peakX) < 4 ? peak : at, event.type === 'pointerdown');
    }
    const drawing = svg('svg', {
      'id': 'heap-chart', width, height, 'role': 'img', 'aria-label': 'Memory in use over time',
      'pointermove': pointAt, 'pointerdown': pointAt,
    },
    ticksTo(top, 5, 1024).flatMap((size) => [svg('line', {x1: LEFT, x2: width - RIGHT, y1: yOf(size), y2: yOf(size)}),
      svg('text', {class: 'level', x: LEFT - 6, y: yOf(size) + 4}, formatBytes(size))]),
    ticksTo(end, Math.max(2, (width - LEFT) / 90), 10).flatMap((time) => [
      svg('line', {x1: xOf(time), x2: xOf(time), y1: bottom, y2: bottom + 4}),
      svg('text', {x: xOf(time), y: bottom + 17}, formatTime(time))]),
    svg('path', {class: 'highest', d: area(highest.map((size, at) => highest[at + 1] ?? size))}),
    svg('path', {d: area(bytes), fill: colourOf(-1)}),
    layers,
    cursor,
    svg('circle', {class: 'peak', cx: peakX, cy: yOf(bytes[peak]), r: 4}),
    svg('text', {id: 'heap-peak', x: Math.min(Math.max(peakX, LEFT + 80), width - 90), y: TOP - 10},
      `peak: ${formatBytes(bytes[peak])} at ${formatTime(times[peak])}`));
    return [drawing, (at) => fill(cursor, {x1: xOf(times[at]), x2: xOf(times[at])}, [])];
  }

  /** @type {(chart: HeapChartData, width: number, height: number, isDark: boolean) => (at: number) => void} */
  const build = remember((chart, width, height, _) => {
    const {times, bytes, bands, peak} = chart;
    const heading = html('th', {class: 'name'}), total = html('th');
    const cells = [...bands, null].map(() => html('td', {class: 'share'}));
    const row = (/** @type {number} */ band, /** @type {Child[]} */ label, title = '') => html('tr', {title},
      html('td', {class: 'name'}, html('i', {class: 'swatch', style: `background: ${colourOf(band)}`}), label), cells.at(band) ?? false);
    const [drawing, moveCursor] = draw(chart, width, Math.max(160, Math.round(height * 0.55)),
      (at, keeps) => (keeps ? update({moment: at === peak ? '' : String(at)}, 'tweak') : list(at)));

    /** @param {number} at */
    function list(at) {
      moveCursor(at);
      heading.textContent = at === peak ? `At the peak, after ${formatTime(times[at])}` : `After ${formatTime(times[at])}`;
      total.textContent = formatBytes(bytes[at]);
      const sizes = bands.map((band) => band.bytes[at]);
      sizes.push(Math.max(0, sizes.reduce((rest, size) => rest - size, bytes[at])));
      sizes.forEach((size, i) => {
        cells[i].textContent = size === 0 ? NO_FIGURE : formatBytes(size);
        cells[i].style.setProperty('--share', `${100 * size / Math.max(1, bytes[at])}%`);
      });
    }
    drawing.addEventListener('pointerleave', () => list(pointedIn(chart)));
    setChildren(panel, drawing, html('table', {id: 'bands'},
      html('thead', {}, html('tr', {}, heading, total)),
      html('tbody', {},
        bands.map((band, i) => row(i, labelOf(bands, band), band.functions.map((fn) => data.functions[fn].name).join('\n'))),
        row(-1, [data.selectsStacks ? 'other stacks, and those that are filtered out' : 'other stacks']))));
    return list;
  });

  return {
    show({slice}) {
      const chart = chartOf(slice);
      build(chart, panel.clientWidth, panel.clientHeight, isDark())(pointedIn(chart));
      setStatus('Memory in use, whatever the value above. Point at a moment for its figures; click to keep it.');
      setLegend({'highest between two snapshots': 'var(--hover)'});
    },
    press(key, {slice}) {
      const chart = chartOf(slice), at = pointedIn(chart) + (key === 'ArrowRight' ? 1 : -1);
      if (key !== 'ArrowLeft' && key !== 'ArrowRight') return false;
      if (at in chart.times) update({moment: String(at)}, 'tweak');
      return true;
    },
  };
})();
