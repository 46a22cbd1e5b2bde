// Draws the timeline's lanes. The cost follows the pixels on the screen, not the number of events.
'use strict';

/**
 * A lane's place on the canvas, before scrolling.
 * @typedef {object} Band
 * @property {Lane} lane
 * @property {number} top Of its strip of states.
 * @property {number} waitsTop
 * @property {number} rowsTop
 * @property {number} rowCount
 * @property {number} bottom
 * @property {boolean} isOpen
 */

/** What is on the screen, and the way between times and pixels. */
class TimeFrame {
  static RULER = 24;
  static STRIP = 18;
  static ROW = 17;

  /**
   * @param {Span} window
   * @param {number} width
   * @param {number} height
   * @param {number} scroll
   */
  constructor(window, width, height, scroll) {
    this.window = window;
    this.width = width;
    this.height = height;
    this.scroll = scroll;
    this.left = Math.min(150, Math.round(width / 4));  // The lanes' names come before it.
    this.timePerPixel = (window.end - window.start) / Math.max(1, width - this.left);
  }

  xOf(/** @type {number} */ time) {
    return this.left + (time - this.window.start) / this.timePerPixel;
  }

  timeAt(/** @type {number} */ x) {
    return this.window.start + (x - this.left) * this.timePerPixel;
  }

  /** Its left and its width: within the plot, and at least a pixel. */
  extentOf(/** @type {Span} */ {start, end}) {
    const x = Math.max(this.left, Math.min(this.width - 1, this.xOf(start)));
    return [x, Math.max(1, Math.min(this.width, this.xOf(end)) - x)];
  }
}

const timelinePainter = (() => {
  const {RULER, STRIP, ROW} = TimeFrame;
  const COLUMN = 2, NARROWEST_ALONE = 2, NARROWEST_WITH_TEXT = 26;
  /** @type {Record<string, [hue: number, saturation: number]>} */
  const STATE_COLOURS = {
    '': [140, 45], 'running': [140, 45], 'waiting for a core': [48, 85], 'lock': [2, 75], 'I/O': [215, 70],
    'sleep': [268, 50], 'other': [0, 0],
  };

  /** @param {string} state */
  function stateColour(state) {
    const [hue, saturation] = STATE_COLOURS[state], isQuiet = state === 'sleep' || state === 'other';
    return `hsl(${hue} ${saturation}% ${isQuiet ? (isDark() ? 34 : 80) : (isDark() ? 46 : 56)}%)`;
  }

  /**
   * Hands `draw` each span of an ordered list that is in the window. Those too narrow to tell apart
   * come as one, with the first of them.
   * @template {Span} T
   * @param {TimeFrame} frame
   * @param {T[]} spans
   * @param {(first: T, x: number, width: number, isAlone: boolean) => void} draw
   */
  function forEachVisible(frame, spans, draw) {
    const {window, timePerPixel} = frame;
    const isNarrow = (/** @type {T} */ {start, end}) => end - start < NARROWEST_ALONE * timePerPixel;
    let at = firstWhere(spans, ({end}) => end >= window.start);
    while (at < spans.length && spans[at].start <= window.end) {
      const first = spans[at++];
      let {end} = first;
      while (isNarrow(first) && at < spans.length && spans[at].start <= Math.min(end + timePerPixel, window.end) && isNarrow(spans[at])) {
        const limit = spans[at].start + timePerPixel;
        at = firstWhere(spans, (next) => next.end > limit, at + 1);
        end = spans[at - 1].end;
      }
      const [x, width] = frame.extentOf({start: first.start, end});
      draw(first, x, width, !isNarrow(first));
    }
  }

  /**
   * Each column of the strip is divided among the states of the samples there.
   * @type {(context: CanvasRenderingContext2D, frame: TimeFrame, samples: TimeSample[], states: string[], y: number) => void}
   */
  function drawStates(context, frame, samples, states, y) {
    const {window, left} = frame, step = COLUMN * frame.timePerPixel, height = STRIP - 4;
    const count = Math.ceil((frame.width - left) / COLUMN), shares = states.map(() => new Float32Array(count + 1));
    for (const sample of samples) {
      if (sample.end <= window.start || sample.start >= window.end) continue;
      const from = Math.max(0, (sample.start - window.start) / step), to = Math.min(count, (sample.end - window.start) / step);
      const density = weightOf(sample) / Math.max(1, sample.end - sample.start);
      for (let column = Math.floor(from); column < to; column++) {
        shares[sample.state][column] += density * (Math.min(to, column + 1) - Math.max(from, column));
      }
    }
    const totals = shares[0].map((_, column) => shares.reduce((sum, each) => sum + each[column], 0));
    const sums = new Float32Array(count + 1), below = new Uint8Array(count + 1);
    states.forEach((name, state) => {
      context.fillStyle = stateColour(name);
      for (let column = 0, since = 0, low = 0, high = 0; column <= count; column++) {
        sums[column] += shares[state][column];
        const under = below[column], over = Math.ceil(height * sums[column] / Math.max(1, totals[column]) - 0.05);
        below[column] = over;
        if (under === low && over === high) continue;
        if (high > low) context.fillRect(left + since * COLUMN, y + height - high, (column - since) * COLUMN, high - low);
        [since, low, high] = [column, under, over];
      }
    });
  }

  /** @type {(context: CanvasRenderingContext2D, name: string, span: Span, x: number, width: number, y: number) => void} */
  function drawLabel(context, name, span, x, width, y) {
    if (width < NARROWEST_WITH_TEXT) return;
    const text = fitName(context, name, width - 7), length = formatTime(span.end - span.start);
    const spare = width - 20 - context.measureText(text).width - context.measureText(length).width;
    context.fillStyle = textColour;
    context.fillText(text, x + 3, y + ROW / 2);
    if (spare >= 0) context.fillText(length, x + width - 4 - context.measureText(length).width, y + ROW / 2);
  }

  /** @type {(context: CanvasRenderingContext2D, frame: TimeFrame, band: Band, marks: Marks) => void} */
  function drawRows(context, frame, {lane, rowsTop, rowCount}, {matches, found}) {
    const top = rowsTop - frame.scroll, crowded = tint(HUES.warm, matches ? 0.15 : 0.5);
    const end = Math.min(rowCount, Math.ceil((frame.height - top) / ROW));
    for (let row = Math.max(0, Math.floor((RULER - top) / ROW)); row < end; row++) {
      const y = top + row * ROW;
      forEachVisible(frame, lane.rows()[row], (bar, x, width, isAlone) => {
        context.fillStyle = matches?.[bar.fn] && isAlone ? tint(HUES.match, 0.9)
          : isAlone ? functionColour(bar.fn, matches ? 0.25 : 1) : crowded;
        context.fillRect(x, y, width - (width > 3 ? 1 : 0), ROW - 1);
        if (isAlone) drawLabel(context, data.functions[bar.fn].name + (bar.isUnfinished ? ' …' : ''), bar, x, width, y);
      });
      // These show even among thousands in one pixel.
      context.fillStyle = context.strokeStyle = matches ? cssMatch : textColour;
      context.lineWidth = 1;
      forEachVisible(frame, found(lane)[row], (_, x, width, isAlone) => {
        if (!isAlone) context.fillRect(x, y + (matches ? 0 : ROW - 4), width, matches ? ROW - 1 : 3);
        else if (!matches) context.strokeRect(x + 0.5, y + 0.5, width - 1.5, ROW - 2);
      });
    }
  }

  /** @type {(context: CanvasRenderingContext2D, frame: TimeFrame) => void} */
  function drawRuler(context, frame) {
    const least = 110 * frame.timePerPixel, decade = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, decade * ([1, 2, 5].find((each) => each * decade >= least) ?? 10));
    context.fillStyle = cssValue('--panel');
    context.fillRect(0, 0, frame.width, RULER);
    context.fillStyle = cssValue('--muted');
    for (let tick = Math.ceil(frame.window.start / step); tick * step <= frame.window.end; tick++) {
      const x = frame.xOf(tick * step);
      context.fillRect(x, RULER - 7, 1, 7);
      context.fillText(formatMoment(tick * step, step), x + 3, RULER / 2 - 1);
    }
  }

  /** @type {(context: CanvasRenderingContext2D, frame: TimeFrame, span: Span) => void} */
  function shadeAround(context, frame, span) {
    const [from, to] = [span.start, span.end].map((time) => Math.max(frame.left, Math.min(frame.width, frame.xOf(time))));
    context.globalAlpha = 0.6;
    context.fillStyle = cssValue('--page');
    context.fillRect(frame.left, RULER, from - frame.left, frame.height);
    context.fillRect(to, RULER, frame.width - to, frame.height);
    context.globalAlpha = 1;
    context.fillStyle = cssValue('--accent');
    if (shareIn(span, frame.window) > 0) context.fillRect(from, RULER - 4, Math.max(2, to - from), 4);
  }

  /**
   * @typedef {object} Marks
   * @property {Uint8Array | null} matches
   * @property {(lane: Lane) => TimeBar[][]} found The bars of the matches or the selection, by row.
   * @property {TimeBar | undefined} chosen
   * @property {Span | undefined} span
   */
  let textColour = '', cssMatch = '';

  return {
    stateColour,

    /** @type {(context: CanvasRenderingContext2D, frame: TimeFrame, timeline: Timeline, bands: Band[], marks: Marks) => void} */
    paint(context, frame, {about}, bands, marks) {
      const {scroll, width, height, left} = frame;
      [textColour, cssMatch] = [cssValue('--text'), cssValue('--match')];
      context.font = `12px ${cssValue('--sans')}`;
      context.textBaseline = 'middle';
      for (const band of bands.filter(({top, bottom}) => bottom > scroll && top < scroll + height)) {
        const {lane, isOpen} = band, top = band.top - scroll, waitsTop = band.waitsTop - scroll;
        drawStates(context, frame, lane.samples(), about.states, top + 2);
        forEachVisible(frame, lane.waits(), (wait, x, extent, isAlone) => {
          context.fillStyle = tint(HUES.grew, 1);
          context.fillRect(x, waitsTop, extent, ROW - 1);
          if (isAlone) drawLabel(context, `waits for ${about.locks[wait.lock]}`, wait, x, extent, waitsTop);
        });
        if (isOpen) drawRows(context, frame, band, marks);
        if (isOpen && marks.chosen?.lane === lane) {
          const [x, extent] = frame.extentOf(marks.chosen);
          context.strokeStyle = textColour;
          context.lineWidth = 2;
          if (shareIn(marks.chosen, frame.window) > 0) {
            context.strokeRect(x, band.rowsTop - scroll + marks.chosen.row * ROW, extent, ROW - 1);
          }
        }
        context.fillStyle = cssValue('--line');
        context.fillRect(0, band.bottom - scroll - 1, width, 1);
        // The name stays in sight while any of the lane is.
        const nameY = Math.min(Math.max(top, RULER), band.bottom - scroll - STRIP) + STRIP / 2;
        context.fillStyle = textColour;
        context.fillText(fitText(context, `${isOpen ? '▾' : '▸'} ${lane.title}`, left - 10), 6, nameY);
        context.fillStyle = cssValue('--muted');
        if (band.rowCount > 0 && nameY + 2 * ROW < band.bottom - scroll) {
          context.fillText(lane.isSampled ? 'sampled stacks' : 'calls', 17, nameY + ROW);
        }
      }
      drawRuler(context, frame);
      if (marks.span) shadeAround(context, frame, marks.span);
    },
  };
})();
