// Draws the call graph, and lets the user move in it.
'use strict';

/** @type {Panel} */
const graphPanel = (() => {
  const SMALLEST_READABLE_SCALE = 0.85, SHORTEST_DRAG = 4;
  const panel = byId('graph');
  const {abs, max, min, sqrt} = Math;

  const plan = remember((/** @type {Slice} */ slice, /** @type {boolean} */ isNear,
                         /** @type {number | undefined} */ fn) => {
    const choice = isNear && fn !== undefined ? graphChoice.neighbourhood(slice, fn) : graphChoice.overview(slice, fn);
    return {omitted: choice.omitted, ...layOutGraph(slice, choice)};
  });
  /** @typedef {ReturnType<typeof plan>} Plan */
  /** @type {Plan | undefined} */
  let shown;
  let scale = 1;

  /** @type {(lines: string[], box: dagre.Point, boldLines?: number) => SVGElement[]} */
  const textAt = (lines, {x, y}, boldLines = 0) => lines.map((line, i) =>
    svg('text', {x, y: y + (i - lines.length / 2) * GRAPH_LINE + 11, class: i < boldLines && 'title'}, line));

  /** @type {(box: dagre.Box, attributes?: Attributes) => SVGElement} */
  const rectOf = ({x, y, width, height}, attributes) =>
    svg('rect', {x: x - width / 2, y: y - height / 2, width, height, ...attributes});

  /** @type {(slice: Slice, layout: Plan, isDark: boolean) => SVGElement} Its colours follow the theme. */
  const draw = remember((slice, {nodes, arrows, width, height}) => {
    // A function's change is that of its total: its own part may go the other way.
    const heat = data.isComparison && slice.value.addsUp ? slice.cum : slice.flat;
    const mostHeat = max(1, ...nodes.map(({fn}) => abs(heat[fn])));
    const mostWeight = max(1, ...arrows.map(({link}) => link.weight));
    const hueOf = (/** @type {number} */ value) =>
      (value < 0 ? HUES.shrank : data.isComparison ? HUES.grew : HUES.warm);
    const nameOf = (/** @type {number} */ fn) => data.functions[fn].name;
    return svg('svg', {viewBox: `0 0 ${width} ${height}`},
      svg('marker', {id: 'arrow', markerUnits: 'userSpaceOnUse', markerWidth: 9, markerHeight: 10,
                     refX: 8, refY: 5, orient: 'auto'}, svg('path', {d: 'M 0 0 L 9 5 L 0 10 z'})),
      arrows.map(({link: {caller, callee, weight, edge, via}, lines, label, path}) => svg('g', {
        'class': `edge ${edge ? (edge.isIndirect ? 'indirect' : '') : 'bridge'}`,
        'data-caller': caller,
        'data-callee': callee,
      }, svg('title', {}, [caller, ...via ?? [], callee].map(nameOf).join('\n→ ')),
      svg('path', {'d': path, 'stroke-width': 1 + 3.5 * weight / mostWeight, 'marker-end': 'url(#arrow)'}),
      lines.length > 0 && rectOf(label), textAt(lines, label))),
      nodes.map(({fn, lines, nameLength, box}) => svg('g', {
        class: 'node', id: `node-${fn}`, role: 'button', tabindex: 0, click: () => select(fn),
      }, svg('title', {}, nameOf(fn)),
      rectOf(box, {rx: 6, fill: tint(hueOf(heat[fn]), sqrt(abs(heat[fn]) / mostHeat))}),
      textAt(lines, box, nameLength))));
  });

  /** @type {(scene: Scene, layout: Plan) => void} */
  function mark({selected, matches}, {nodes}) {
    for (const {fn} of nodes) {
      byId(`node-${fn}`).classList.toggle('selected', fn === selected);
      byId(`node-${fn}`).classList.toggle('match', Boolean(matches?.[fn]));
    }
    for (const edge of panel.querySelectorAll('g.edge')) {
      edge.classList.toggle('selected', edge.matches(`[data-caller="${selected}"], [data-callee="${selected}"]`));
    }
  }

  /** The point of the graph that is in the middle of the panel. */
  function middle() {
    const outer = panel.getBoundingClientRect(), inner = panel.children[0].getBoundingClientRect();
    return {x: (outer.left + panel.clientWidth / 2 - inner.left) / scale,
            y: (outer.top + panel.clientHeight / 2 - inner.top) / scale};
  }

  /** @param {dagre.Point} point */
  function centre({x, y}) {
    const now = middle();
    panel.scrollBy((x - now.x) * scale, (y - now.y) * scale);
  }

  /** @param {dagre.Box} box */
  function isInView({x, y, width, height}) {
    const now = middle();
    return (2 * abs(x - now.x) + width) * scale <= panel.clientWidth &&
      (2 * abs(y - now.y) + height) * scale <= panel.clientHeight;
  }

  function middleForLink() {
    const {x, y} = middle();
    return `${Math.round(x)}_${Math.round(y)}`;
  }

  const withinLimits = (/** @type {number} */ wanted) => max(0.05, min(wanted, 3));

  /** @param {Plan} layout */
  function wantedScale({width, height}) {
    const fitting = min(1.2, (panel.offsetWidth - 20) / width, (panel.offsetHeight - 20) / height);
    if (state.scale === 'fit') return withinLimits(fitting);
    return withinLimits(Number(state.scale) || max(SMALLEST_READABLE_SCALE, fitting));
  }

  /** @param {number} factor */
  function zoomBy(factor) {
    if (shown) update({scale: withinLimits(scale * factor).toFixed(3), at: middleForLink()}, 'scaling');
  }

  const toggleNear = () => update({near: state.near ? '' : '1'});
  /** @type {Record<string, () => void>} */
  const actions = {'n': toggleNear, '+': () => zoomBy(1.25), '-': () => zoomBy(1 / 1.25)};

  /**
   * Left and right go in reading order. Up and down go to the nearest node that way, a linked one
   * if there is any.
   * @type {(layout: Plan, fn: number, key: string) => number | undefined}
   */
  function neighbourOf({nodes, arrows}, fn, key) {
    const at = nodes.findIndex((node) => node.fn === fn);
    if (at < 0) return nodes[0].fn;
    if (key === 'ArrowLeft' || key === 'ArrowRight') return nodes[at + (key === 'ArrowLeft' ? -1 : 1)]?.fn;
    const {x, y} = nodes[at].box;
    const beyond = nodes.filter(({box}) => (key === 'ArrowUp' ? box.y < y : box.y > y))
      .sort((a, b) => abs(a.box.y - y) - abs(b.box.y - y) || abs(a.box.x - x) - abs(b.box.x - x));
    const linked = arrows.flatMap(({link: {caller, callee}}) => (caller === fn ? [callee] : callee === fn ? [caller] : []));
    return (beyond.find((node) => linked.includes(node.fn)) ?? beyond.at(0))?.fn;
  }

  /** @type {{x: number, y: number, hasMoved: boolean} | undefined} */
  let drag;
  let scrollTimer = 0;
  // Not at each step of a scroll, since browsers limit how often the URL may change.
  const recordMiddle = () => shown && !panel.hidden && record({at: middleForLink()}, 'tweak');

  byId('graph-near').addEventListener('click', toggleNear);
  byId('graph-in').addEventListener('click', actions['+']);
  byId('graph-out').addEventListener('click', actions['-']);
  byId('graph-fit').addEventListener('click', () => update({scale: 'fit', at: ''}));
  panel.addEventListener('pointerdown', ({button, clientX, clientY, pointerType, target}) => {
    const {left, top} = panel.getBoundingClientRect();
    const isOnScrollBar = target === panel && (clientX - left >= panel.clientWidth || clientY - top >= panel.clientHeight);
    drag = button === 0 && pointerType === 'mouse' && !isOnScrollBar ? {x: clientX, y: clientY, hasMoved: false} : undefined;
  });
  panel.addEventListener('pointermove', ({buttons, clientX, clientY, pointerId}) => {
    if (!drag || buttons !== 1) return;
    if (!drag.hasMoved && Math.hypot(clientX - drag.x, clientY - drag.y) < SHORTEST_DRAG) return;
    panel.setPointerCapture(pointerId);  // The click that ends the drag then goes to no node.
    panel.scrollBy(drag.x - clientX, drag.y - clientY);
    drag = {x: clientX, y: clientY, hasMoved: true};
  });
  panel.addEventListener('lostpointercapture', recordMiddle);
  panel.addEventListener('scroll', () => {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(recordMiddle, 100);
  });
  panel.addEventListener('wheel', (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomBy(2 ** (-event.deltaY / 300));
  }, {passive: false});

  return {
    show(scene, revealsSelection) {
      const {slice, selected} = scene, isNear = state.near !== '', before = shown;
      byId('graph-near').setAttribute('aria-pressed', String(isNear));
      if (slice.shown.every((fn) => fn === overheadRow)) {
        shown = undefined;
        setStatus('');
        return setChildren(panel, message('There are no functions.'));
      }
      const isAmongHeaviest = !isNear && graphChoice.heaviest(slice).includes(selected ?? ROOT);
      shown = plan(slice, isNear, isAmongHeaviest ? undefined : selected);
      setStatus(`${shown.nodes.length} of ${counted(slice.shown.length, 'function')}` +
        (shown.omitted ? `, less ${counted(shown.omitted, 'light edge')}` : '') +
        (slice.value.addsUp ? '. Self of total' : '') +
        '. Dashed: across functions that are left out. Dotted: across uncounted code.');
      if (data.isComparison) setLegend(changeLegend());

      const oldScale = scale;
      scale = wantedScale(shown);
      const drawing = draw(slice, shown, isDark());
      drawing.style.width = `${shown.width * scale}px`;  // Before it is in the page, to lay it out once.
      if (!drawing.isConnected) setChildren(panel, drawing);
      mark(scene, shown);
      const [x, y] = state.at.split('_').map(Number);
      const {box} = shown.nodes.find(({fn}) => fn === selected) ?? shown.nodes[0];
      if (Number.isFinite(x + y)) centre({x, y});
      else if (shown !== before || scale !== oldScale || (revealsSelection && !isInView(box))) centre(box);
    },

    press(key, {selected}) {
      const focused = shown?.nodes.find(({fn}) => byId(`node-${fn}`) === document.activeElement)?.fn;
      const from = focused ?? selected;
      if (key in actions) {
        actions[key]();
      } else if (!shown || from === undefined) {
        return false;
      } else if (key === 'Enter' || (key === ' ' && focused !== undefined)) {
        if (from === selected && key === 'Enter') update({view: 'source'});
        else select(from);
        document.getElementById(`node-${from}`)?.focus({preventScroll: true});
      } else if (key.startsWith('Arrow')) {
        const next = neighbourOf(shown, from, key) ?? from;
        // Near the selection, selecting would replace the graph at each step.
        if (!state.near) select(next, 'moving');
        byId(`node-${next}`).focus({preventScroll: !state.near});
      } else {
        return false;
      }
      return true;
    },
  };
})();
