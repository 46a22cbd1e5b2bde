// The Timeline tab: where its lanes lie, and what the mouse and the keys do there.
'use strict';

const timelinePanel = (() => {
  const {RULER, STRIP, ROW} = TimeFrame;
  const NARROWEST_WINDOW = 100, MOST_OPEN_LANES = 8, LEAST_DRAG = 4, NAMED_FRAMES = 6;
  const panel = byId('timeline'), extent = byId('timeline-extent');
  const canvas = /** @type {HTMLCanvasElement} */ (byId('timeline-canvas'));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

  /** @type {{scene: Scene, timeline: Timeline, bands: Band[], chosen: TimeBar | undefined}} */
  let shown;
  /** @type {{x: number, y: number, frame: TimeFrame, hasMoved: boolean, span?: Span, selects: boolean} | undefined} */
  let drag;

  const windowOf = (/** @type {Timeline} */ {whole}) => parseSpan(state.window) ?? whole;
  const currentFrame = () =>
    new TimeFrame(windowOf(shown.timeline), extent.clientWidth, panel.clientHeight, panel.scrollTop);
  const barText = (/** @type {TimeBar} */ {lane, index}) => `${lane.number}.${index}`;

  /**
   * A row that would cover less than a pixel in all is left out, unless it has a marked bar. So a
   * lane's height follows the zoom, and stays while it is panned.
   * @type {(frame: TimeFrame, found: (lane: Lane) => TimeBar[][]) => Band[]}
   */
  function layOut({timePerPixel}, found) {
    const {timeline, scene, chosen} = shown;
    const lanes = timeline.lanesOf(scene.slice.thread), toggled = new Set(state.lanes.split('.'));
    const rowsOf = (/** @type {Lane} */ lane) => 1 + lane.covered().reduce(
      (last, time, row) => (time >= timePerPixel || found(lane)[row].length > 0 ? row : last), -1);
    let bottom = RULER;
    return lanes.map((lane) => {
      const isOpen = lane === chosen?.lane || (lanes.length <= MOST_OPEN_LANES) !== toggled.has(String(lane.number));
      const top = bottom, waitsTop = top + STRIP, rowsTop = waitsTop + (lane.hasWaits ? ROW : 0);
      const rowCount = isOpen ? Math.max(rowsOf(lane), lane === chosen?.lane ? chosen.row + 1 : 0) : 0;
      bottom = rowsTop + rowCount * ROW + (isOpen ? 6 : 2);
      return {lane, top, waitsTop, rowsTop, rowCount, bottom, isOpen};
    });
  }

  /** @type {(matches: Uint8Array | null, fn: number | undefined) => (lane: Lane) => TimeBar[][]} */
  const foundOf = remember((matches, fn) => {
    /** @type {Map<Lane, TimeBar[][]>} */
    const known = new Map();
    return (lane) => {
      const rows = known.get(lane) ?? lane.inRows(lane.bars().filter((bar) => (matches ? matches[bar.fn] : bar.fn === fn)));
      known.set(lane, rows);
      return rows;
    };
  });

  /**
   * What `n` steps through: the matches, or the selected function's bars, or else the calls that
   * took longest beyond what is usual for their function.
   * @type {(timeline: Timeline, slice: Slice, matches: Uint8Array | null, fn: number | undefined) => TimeBar[]}
   */
  const stopsOf = remember((timeline, {thread, latencies}, matches, fn) => {
    if (matches || fn !== undefined) return timeline.slowest(thread, (bar) => (matches ? matches[bar.fn] === 1 : bar.fn === fn));
    const usual = (/** @type {TimeBar} */ bar) => latencies.get(bar.fn)?.median ?? Infinity;
    return timeline.slowest(thread, (bar) => bar.took > 2 * usual(bar)).sort((a, b) => b.took - usual(b) - (a.took - usual(a)));
  });

  function currentStops() {
    const {timeline, scene: {slice, matches, selected, isChosen}} = shown;
    return stopsOf(timeline, slice, matches, isChosen && !matches && state.among === '' ? selected : undefined);
  }

  const currentFound = ({matches, selected, isChosen} = shown.scene) => foundOf(matches, isChosen ? selected : undefined);

  /** @param {number} [anchorY] The lane that is there stays there, as far as scrolling allows. */
  function placeLanes(anchorY = RULER) {
    const y = panel.scrollTop + anchorY, anchor = shown.bands.findIndex(({bottom}) => y < bottom);
    const before = shown.bands[anchor]?.top;
    shown.bands = layOut(currentFrame(), currentFound());
    extent.style.height = `${shown.bands.at(-1)?.bottom ?? 0}px`;
    if (anchor >= 0) panel.scrollTop += shown.bands[anchor].top - before;
  }

  function draw() {
    const {scene: {matches}, timeline, bands, chosen} = shown, frame = currentFrame();
    canvas.width = Math.round(frame.width * devicePixelRatio);
    canvas.height = Math.round(frame.height * devicePixelRatio);
    Object.assign(canvas.style, {width: `${frame.width}px`, height: `${frame.height}px`});
    context.scale(devicePixelRatio, devicePixelRatio);
    timelinePainter.paint(context, frame, timeline, bands,
      {matches, found: currentFound(), chosen, span: drag?.span ?? parseSpan(state.span)});
  }

  let isDrawDue = false;
  function drawSoon() {
    if (isDrawDue) return;
    isDrawDue = true;
    requestAnimationFrame(() => {
      isDrawDue = false;
      if (!panel.hidden) draw();
    });
  }

  /** @type {(timeline: Timeline, start: number, length: number) => string} */
  function windowText({whole}, start, length) {
    const fitted = Math.min(whole.end, Math.max(NARROWEST_WINDOW, length));
    const from = Math.max(0, Math.min(whole.end - fitted, start));
    return fitted === whole.end ? '' : spanText({start: from, end: from + fitted});
  }

  /**
   * @param {number} start
   * @param {number} length
   * @param {number} [anchorY]
   */
  function moveTo(start, length, anchorY) {
    recordSoon({window: windowText(shown.timeline, start, length)});
    placeLanes(anchorY);
    byId('tooltip').hidden = true;
    drawSoon();
  }

  /**
   * @param {number} factor
   * @param {number} [around] The time that stays in its place.
   * @param {number} [anchorY]
   */
  function zoom(factor, around, anchorY) {
    const {start, end} = windowOf(shown.timeline), {chosen} = shown;
    const isChosenInView = chosen && chosen.start >= start && chosen.end <= end;
    const fixed = around ?? (isChosenInView ? (chosen.start + chosen.end) / 2 : (start + end) / 2);
    const length = Math.max(NARROWEST_WINDOW, (end - start) / factor);
    moveTo(fixed - (fixed - start) * length / (end - start), length, anchorY);
  }

  /** @param {number} part Of the window. */
  function pan(part) {
    const {start, end} = windowOf(shown.timeline);
    moveTo(start + part * (end - start), end - start);
  }

  /**
   * Opens the tab on a bar, with some time on both sides.
   * @type {(timeline: Timeline, bar: TimeBar, among?: string) => void}
   */
  function goTo(timeline, bar, among = '') {
    const length = Math.max(NARROWEST_WINDOW, bar.end - bar.start);
    update({view: 'timeline', fn: data.functions[bar.fn].name, bar: barText(bar), among,
            window: windowText(timeline, bar.start - length / 4, 1.5 * length)});
  }

  /** @param {number} step */
  function goToNext(step) {
    const stops = currentStops(), {scene, chosen, timeline} = shown;
    const at = chosen ? stops.indexOf(chosen) : -1, next = stops[at < 0 ? 0 : at + step];
    const isAmongAll = !scene.matches && (!scene.isChosen || state.among !== '');
    if (next) goTo(timeline, next, isAmongAll ? 'all' : '');
    else if (at < 0) setStatus(isAmongAll ? 'No call took twice as long as is usual for its function.' : 'The timeline has no such call.');
  }

  /** @param {TimeBar} bar */
  function describe(bar) {
    const length = bar.end - bar.start, when = `${formatSpan(bar)}, on ${bar.lane.title}`;
    if (bar.lane.isSampled) return [`sampled for about ${formatTime(length)}`, when];
    const hooks = bar.took < 0.95 * length ? `, ${formatTime(length)} with the hooks` : '';
    return [`${bar.isUnfinished ? 'unfinished after' : 'took'} ${formatTime(bar.took)}${hooks}`, when];
  }

  /** @type {(stack: number) => string[]} Innermost first. */
  function stackLines(stack) {
    const {timeline} = shown, path = timeline.stacks()[stack];
    const names = path.slice(-NAMED_FRAMES).reverse().map((place) => data.functions[timeline.places()[place].fn].name);
    return [...names.map((name, i) => `${i === 0 ? 'in' : '←'} ${name}`), ...(path.length > NAMED_FRAMES ? ['← …'] : [])];
  }

  /** @type {(event: MouseEvent) => {band?: Band, bar?: TimeBar, title?: string, lines?: string[]}} */
  function thingAt({offsetX, offsetY}) {
    const frame = currentFrame(), y = offsetY + frame.scroll, {states, locks} = shown.timeline.about;
    const band = offsetY < RULER ? undefined : shown.bands.find(({top, bottom}) => y >= top && y < bottom);
    if (!band) return {};
    const {lane} = band, near = {start: frame.timeAt(offsetX - 2), end: frame.timeAt(offsetX + 2)};
    if (offsetX < frame.left) return {band, title: lane.title, lines: [`Click to ${band.isOpen ? 'fold' : 'open'} it.`]};
    /** @type {<T extends Span>(events: T[], size?: (event: T) => number) => T | undefined} */
    const largestNear = (events, size = ({start, end}) => end - start) => {
      const sizeNear = (/** @type {typeof events[0]} */ event) => (1 + size(event)) * shareIn(event, near);
      const hits = events.filter((event) => shareIn(event, near) > 0);
      return hits.reduce((best, event) => (sizeNear(event) > sizeNear(best) ? event : best), hits[0]);
    };
    if (y < band.waitsTop) {
      const sample = largestNear(lane.samples(), weightOf);
      return sample ? {title: states[sample.state] || 'sample',
                       lines: [`about ${formatTime(weightOf(sample))}, within ${formatSpan(sample)}`, ...stackLines(sample.stack)]} : {};
    }
    if (y < band.rowsTop) {
      const wait = largestNear(lane.waits());
      return wait ? {title: `waits for ${locks[wait.lock]}`, lines: [
        `${wait.isUnfinished ? 'unfinished after' : 'took'} ${formatTime(wait.end - wait.start)}`, formatSpan(wait),
        ...stackLines(wait.stack)]} : {};
    }
    const row = Math.floor((y - band.rowsTop) / ROW), bar = row < band.rowCount ? largestNear(lane.rows()[row]) : undefined;
    return bar ? {bar, title: data.functions[bar.fn].name, lines: describe(bar)} : {};
  }

  /** @param {MouseEvent} event */
  function click(event) {
    const {band, bar} = thingAt(event);
    if (bar) return update({fn: data.functions[bar.fn].name, bar: barText(bar)});
    if (!band) return;
    const numbers = new Set(state.lanes.split('.').filter(Boolean)), own = String(band.lane.number);
    const isOpenForChosen = shown.chosen?.lane === band.lane;
    const wouldBeOpen = (shown.bands.length <= MOST_OPEN_LANES) !== numbers.has(own);
    if (wouldBeOpen === band.isOpen && !numbers.delete(own)) numbers.add(own);
    update({lanes: [...numbers].join('.'), ...(isOpenForChosen && {bar: ''})}, 'tweak');
  }

  canvas.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    const {offsetX: x, offsetY: y} = event;
    drag = {x, y, frame: currentFrame(), hasMoved: false, selects: event.shiftKey || y < RULER};
  });
  canvas.addEventListener('pointermove', (event) => {
    if (!drag) {
      const {title, lines} = thingAt(event);
      canvas.style.cursor = event.offsetY < RULER || event.shiftKey ? 'col-resize' : title ? 'pointer' : 'grab';
      return showTooltip(event, title, lines);
    }
    const {x, y, frame} = drag, {start, end} = frame.window;
    drag.hasMoved ||= Math.hypot(event.offsetX - x, event.offsetY - y) >= LEAST_DRAG;
    if (!drag.hasMoved) return;
    if (drag.selects) {
      const times = [x, event.offsetX].map((each) => Math.max(start, Math.min(end, frame.timeAt(each))));
      drag.span = {start: Math.min(...times), end: Math.max(...times)};
      setStatus(`${formatSpan(drag.span)}: ${formatTime(drag.span.end - drag.span.start)}`);
      return drawSoon();
    }
    panel.scrollTop = frame.scroll + y - event.offsetY;
    moveTo(start + (x - event.offsetX) * frame.timePerPixel, end - start);
  });
  canvas.addEventListener('pointerup', (event) => {
    const done = drag;
    drag = undefined;
    if (done?.span) update({span: parseSpan(spanText(done.span)) ? spanText(done.span) : ''});
    else if (done && !done.hasMoved) click(event);
  });
  canvas.addEventListener('pointercancel', () => (drag = undefined));
  canvas.addEventListener('pointerleave', () => (byId('tooltip').hidden = true));
  canvas.addEventListener('dblclick', (event) => {
    const {bar} = thingAt(event);
    if (bar) goTo(shown.timeline, bar);
  });
  canvas.addEventListener('wheel', (event) => {
    const frame = currentFrame(), {deltaX, deltaY, offsetX} = event;
    if (offsetX < frame.left) return;  // Over the names, it scrolls.
    event.preventDefault();
    if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) pan((deltaX || deltaY) / frame.width);
    else zoom(2 ** (-deltaY / (event.ctrlKey ? 60 : 200)), frame.timeAt(offsetX), event.offsetY);
  }, {passive: false});
  panel.addEventListener('scroll', drawSoon);

  /** @type {Record<string, () => void>} */
  const ACTIONS = {
    '+': () => zoom(2),
    '=': () => zoom(2),
    '-': () => zoom(0.5),
    '0': () => moveTo(0, Infinity),
    'ArrowLeft': () => pan(-0.2),
    'ArrowRight': () => pan(0.2),
    'ArrowUp': () => panel.scrollBy(0, -3 * ROW),
    'ArrowDown': () => panel.scrollBy(0, 3 * ROW),
    'n': () => goToNext(1),
    'p': () => goToNext(-1),
    's': () => update({span: spanText(shown.chosen && shareIn(shown.chosen, windowOf(shown.timeline)) > 0 ? shown.chosen : windowOf(shown.timeline))}),
    'Enter': () => (shown.chosen ? goTo(shown.timeline, shown.chosen, state.among) : goToNext(1)),
  };
  for (const [id, key] of Object.entries({next: 'n', filter: 's', out: '-', in: '+', fit: '0'})) {
    byId(`timeline-${id}`).addEventListener('click', ACTIONS[key]);
  }

  /** @type {(bands: Band[], bar: TimeBar) => void} */
  function scrollTo(bands, bar) {
    const band = bands.find(({lane}) => lane === bar.lane);
    if (!band) return;
    const y = band.rowsTop + bar.row * ROW, isInView = y >= panel.scrollTop + RULER && y + ROW <= panel.scrollTop + panel.clientHeight;
    if (!isInView) panel.scrollTop = Math.max(band.top - RULER, y - panel.clientHeight / 2);
  }

  /** @type {Panel} */
  const tab = {
    show(scene, revealsSelection) {
      const timeline = timelineOf(scene.slice), [laneNumber, index] = state.bar.split('.').map(Number);
      const bar = timeline.lanes[laneNumber]?.bars()[index], chosen = bar?.fn === scene.selected ? bar : undefined;
      showNotice(timeline.about.summary);
      shown = {scene, timeline, bands: [], chosen};
      placeLanes();
      if (chosen) {
        const rank = currentStops().indexOf(chosen);
        const place = rank < 0 ? [] : [`number ${formatCount(rank + 1)} of ${formatCount(currentStops().length)} by slowness`];
        setStatus([...describe(chosen), ...place].join('; '), data.functions[chosen.fn].name);
        if (revealsSelection) scrollTo(shown.bands, chosen);
      } else if (scene.matches) {
        setStatus(`The search finds ${counted(currentStops().length, 'bar')}. Enter goes to the slowest.`);
      } else {
        setStatus('The wheel zooms, and dragging pans. Drag along the ruler to filter the other tabs.');
      }
      setLegend(Object.fromEntries(timeline.about.states.filter(Boolean).map((name) =>
        [name.replace('waiting for a ', ''), timelinePainter.stateColour(name)])));
      draw();
    },
    press(key) {
      ACTIONS[key]?.();
      return key in ACTIONS;
    },
    visitMatch: () => goToNext(1),
  };
  return {...tab, goTo};
})();
