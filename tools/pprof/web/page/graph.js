// The call graph. dagre lays it out in the browser, so it follows the value and the thread, and
// the machine that writes the page needs no Graphviz.
'use strict';

/** @type {Panel} */
const graphPanel = (() => {
  // More would be neither readable nor quick to lay out.
  const MOST_NODES = 40, MOST_EDGES = 64, MOST_NEIGHBOURS = 8;
  const WIDEST_NAME = 230, LINE = 15, SMALLEST_READABLE_SCALE = 0.85;
  const panel = byId('graph');
  const ruler = /** @type {CanvasRenderingContext2D} */ (
    document.createElement('canvas').getContext('2d'));
  let scale = 1;

  /** @type {(a: Edge, b: Edge) => number} */
  const heaviestFirst = (a, b) =>
    Math.abs(b.cum) - Math.abs(a.cum) || Math.abs(b.calls ?? 0) - Math.abs(a.calls ?? 0);

  /**
   * A function, and its heaviest callers and callees, level by level.
   * @type {(slice: Slice, center: number) => number[]}
   */
  function neighbourhood(slice, center) {
    const chosen = new Set([center]);
    for (const [near, far] of /** @type {const} */ ([['callee', 'caller'], ['caller', 'callee']])) {
      let level = [center];
      for (let distance = 0; distance < 2; distance++) {
        const next = slice.edges(level).sort(heaviestFirst)
          .filter((edge) => level.includes(edge[near]) && edge[far] >= 0 && !chosen.has(edge[far]));
        level = [...new Set(next.map((edge) => edge[far]))].slice(0, MOST_NEIGHBOURS);
        for (const fn of level) chosen.add(fn);
      }
    }
    return [...chosen];
  }

  /**
   * Each node keeps its heaviest edge in; the heaviest of the others fill the rest.
   * @type {(slice: Slice, functions: number[]) => {edges: Edge[], omitted: number}}
   */
  function chooseEdges(slice, functions) {
    const all = slice.edges(functions, true).sort(heaviestFirst);
    const first = functions.flatMap((fn) =>
      all.find(({caller, callee}) => callee === fn && caller !== fn) ?? []);
    const edges = [...new Set([...first, ...all])].slice(0, MOST_EDGES);
    return {edges, omitted: all.length - edges.length};
  }

  /** @type {(lines: string[], padding: number) => dagre.Box} */
  const boxAround = (lines, padding) => ({
    x: 0,
    y: 0,
    width: Math.max(0, ...lines.map((line) => ruler.measureText(line).width)) + 2 * padding,
    height: lines.length * LINE + padding,
  });

  /** @type {(lines: string[], box: dagre.Point) => SVGElement[]} */
  const textAt = (lines, {x, y}) => lines.map((line, i) =>
    svg('text', {x, y: y + (i - lines.length / 2) * LINE + 11}, line));

  /**
   * A smooth line from the first point to the last, drawn towards those between.
   * @param {dagre.Point[]} points
   */
  function curve(points) {
    const at = (/** @type {dagre.Point} */ {x, y}) => `${x} ${y}`;
    const bends = points.slice(1, -1).map((point, i) => {
      const next = points[i + 2];
      const middle = {x: (point.x + next.x) / 2, y: (point.y + next.y) / 2};
      return `Q ${at(point)} ${at(i + 3 === points.length ? next : middle)}`;
    });
    return `M ${at(points[0])} ${bends.join(' ') || `L ${at(points[1])}`}`;
  }

  /**
   * @param {Slice} slice
   * @param {number[]} functions
   * @param {Edge[]} edges
   */
  function layOut(slice, functions, edges) {
    const graph = new dagre.graphlib.Graph();
    graph.setGraph({nodesep: 22, ranksep: 26, edgesep: 12, marginx: 20, marginy: 20});
    ruler.font = `600 12px ${cssValue('--sans')}`;
    const nodes = functions.map((fn) => {
      // dagre misplaces an edge from a node to itself, so the node tells of it instead.
      const loop = edges.find(({caller, callee}) => caller === fn && callee === fn);
      const lines = [fitName(ruler, data.functions[fn].name, WIDEST_NAME),
        `${formatValue(slice, slice.flat[fn])} of ${formatWithShare(slice, slice.cum[fn])}`];
      const calls = slice.calls[fn];
      if (calls !== null) lines.push(callsPhrase(calls));
      if (loop) lines.push(loop.calls === null ? 'calls itself' : `${formatCalls(loop.calls)} by itself`);
      const box = boxAround(lines, 10);
      graph.setNode(String(fn), box);
      return {fn, lines, box};
    });
    ruler.font = `11px ${cssValue('--sans')}`;
    const arrows = edges.filter(({caller, callee}) => caller !== callee).map((edge) => {
      const lines = edge.cum === 0 || slice.value.name === 'calls' ? [] : [formatValue(slice, edge.cum)];
      if (edge.calls !== null) lines.push(callsPhrase(edge.calls));
      const label = {...boxAround(lines, 2), labelpos: 'c', points: []};
      graph.setEdge(String(edge.caller), String(edge.callee), label);
      return {edge, lines, label};
    });
    dagre.layout(graph);
    return {nodes, arrows, ...graph.graph()};
  }

  const plan = remember((/** @type {Slice} */ slice, /** @type {number | undefined} */ center) => {
    const weights = slice.cum.map((cum, fn) => Math.abs(cum) + Math.abs(slice.flat[fn]));
    const functions = center === undefined
      ? slice.largest(slice.shown.filter((fn) => fn !== overheadRow), weights).slice(0, MOST_NODES) : neighbourhood(slice, center);
    const {edges, omitted} = chooseEdges(slice, functions);
    return {omitted, ...layOut(slice, functions, edges)};
  });
  /** @type {ReturnType<typeof plan> | undefined} */
  let shown;

  /** @type {(scene: Scene, layout: ReturnType<typeof plan>) => SVGElement} */
  function draw({slice, selected, matches}, {nodes, arrows, width, height}) {
    const {abs, max, sqrt} = Math;
    const mostFlat = max(1, ...nodes.map(({fn}) => abs(slice.flat[fn])));
    const mostCum = max(1, ...nodes.map(({fn}) => abs(slice.cum[fn])));
    const hueOf = (/** @type {number} */ value) =>
      (value < 0 ? HUES.shrank : data.isComparison ? HUES.grew : HUES.warm);
    return svg('svg', {viewBox: `0 0 ${width} ${height}`},
      svg('marker', {id: 'arrow', markerUnits: 'userSpaceOnUse', markerWidth: 10, markerHeight: 10,
                     refX: 8, refY: 5, orient: 'auto'}, svg('path', {d: 'M 0 0 L 10 5 L 0 10 z'})),
      arrows.map(({edge, lines, label}) => svg('g', {
        class: `edge ${edge.isDirect || edge.cum === 0 ? '' : 'indirect'} ` +
          (edge.caller === selected || edge.callee === selected ? 'selected' : ''),
      }, svg('path', {
        'd': curve(label.points),
        'stroke-width': 1 + 3.5 * Math.min(1, abs(edge.cum) / mostCum),
        'marker-end': 'url(#arrow)',
      }), textAt(lines, label))),
      nodes.map(({fn, lines, box}) => svg('g', {
        class: `node ${fn === selected ? 'selected' : ''} ${matches?.[fn] ? 'match' : ''}`,
        click: () => select(fn),
      }, svg('title', {}, data.functions[fn].name), svg('rect', {
        x: box.x - box.width / 2, y: box.y - box.height / 2, width: box.width, height: box.height,
        rx: 6, fill: tint(hueOf(slice.flat[fn]), sqrt(abs(slice.flat[fn]) / mostFlat)),
      }), textAt(lines, box))));
  }

  /**
   * Keeps the middle of the panel where it is.
   * @param {number} wanted
   */
  function setScale(wanted) {
    const drawing = panel.querySelector('svg');
    if (!drawing || !shown) return;
    const {clientWidth, clientHeight, scrollLeft, scrollTop} = panel;
    const next = Math.max(0.05, Math.min(wanted, 3)), factor = next / scale;
    scale = next;
    drawing.style.width = `${shown.width * scale}px`;
    panel.scrollTo((scrollLeft + clientWidth / 2) * factor - clientWidth / 2,
      (scrollTop + clientHeight / 2) * factor - clientHeight / 2);
  }

  const fittingScale = () => (shown
    ? Math.min(1.2, (panel.offsetWidth - 20) / shown.width, (panel.offsetHeight - 20) / shown.height)
    : 1);
  const toggleNear = () => update({near: state.near ? '' : '1'});
  /** @type {Record<string, () => void>} */
  const actions = {'n': toggleNear, '+': () => setScale(scale * 1.25), '-': () => setScale(scale / 1.25)};

  byId('graph-near').addEventListener('click', toggleNear);
  byId('graph-in').addEventListener('click', actions['+']);
  byId('graph-out').addEventListener('click', actions['-']);
  byId('graph-fit').addEventListener('click', () => setScale(fittingScale()));
  panel.addEventListener('pointermove', ({buttons, movementX, movementY, pointerType}) => {
    if (buttons === 1 && pointerType === 'mouse') panel.scrollBy(-movementX, -movementY);
  });
  panel.addEventListener('wheel', (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    setScale(scale * 2 ** (-event.deltaY / 300));
  }, {passive: false});

  return {
    show(scene) {
      const {slice, selected} = scene;
      byId('graph-near').setAttribute('aria-pressed', String(state.near !== ''));
      if (slice.shown.every((fn) => fn === overheadRow)) return setChildren(panel, message('There are no functions.'));
      const before = shown, {scrollLeft, scrollTop} = panel;
      shown = plan(slice, state.near ? selected : undefined);
      setChildren(panel, draw(scene, shown));
      if (shown !== before) scale = Math.max(SMALLEST_READABLE_SCALE, fittingScale());
      setScale(scale);
      panel.scrollTo(scrollLeft, scrollTop);
      const landmark = panel.querySelector('.node.selected') ?? panel.querySelector('.node');
      if (shown !== before) landmark?.scrollIntoView({block: 'center', inline: 'center'});
      setStatus(`${shown.nodes.length} of ${counted(slice.shown.length, 'function')}` +
        (shown.omitted ? `, less ${counted(shown.omitted, 'light edge')}` : '') +
        '. Each shows self of total. A dashed edge passes through code that is not counted.');
    },

    press(key) {
      actions[key]?.();
      return key in actions;
    },
  };
})();
