// Where the call graph's nodes, links and labels go. dagre places them in the browser, so the graph
// follows the value and the thread, and the machine that writes the page needs no Graphviz.
'use strict';

const GRAPH_LINE = 15;

const layOutGraph = (() => {
  const WIDEST_NAME = 230, WIDEST_VIA = 110;
  const ruler = /** @type {CanvasRenderingContext2D} */ (
    document.createElement('canvas').getContext('2d'));

  /** @type {(lines: string[], padding: number) => dagre.Box} */
  const boxAround = (lines, padding) => ({
    x: 0,
    y: 0,
    width: Math.max(0, ...lines.map((line) => ruler.measureText(line).width)) + 2 * padding,
    height: lines.length * GRAPH_LINE + padding,
  });

  /**
   * A class and a method that do not fit on one line get up to two each, since instances differ
   * only by their arguments.
   * @param {string} name
   */
  function nameLines(name) {
    const {owner, method} = splitName(name), line = fitName(ruler, name, WIDEST_NAME);
    if (line.endsWith(owner + method)) return [line];
    return [owner, method].flatMap((part) => fitTwoLines(ruler, part, WIDEST_NAME));
  }

  /** @type {(slice: Slice, fn: number, loop: Edge | undefined) => string[]} */
  function figureLines(slice, fn, loop) {
    const calls = slice.calls[fn], lines = [];
    if (slice.value.addsUp) lines.push(`${formatValue(slice, slice.flat[fn])} of ${formatWithShare(slice, slice.cum[fn])}`);
    else if (isCalls(slice) && !isPlainCalls(slice)) lines.push(`${callsTitle(slice)}: ${formatValue(slice, slice.flat[fn])}`);
    else if (!isCalls(slice)) lines.push(formatWithShare(slice, slice.flat[fn]));
    if (calls !== null) lines.push(callsPhrase(calls, slice.baseCalls[fn]));
    if (loop) lines.push(loop.calls === null ? 'calls itself' : `itself: ${callsPhrase(loop.calls, loop.baseCalls)}`);
    return lines;
  }

  /** @type {(slice: Slice, link: Link) => string[]} */
  function labelLines(slice, {edge, via = []}) {
    if (!edge) {
      if (via.length !== 1) return via.length === 0 ? [] : [`via ${via.length} others`];
      return [`via ${fitName(ruler, data.functions[via[0]].name, WIDEST_VIA)}`];
    }
    const lines = edge.cum === 0 || isCalls(slice) ? [] : [formatValue(slice, edge.cum)];
    return edge.calls === null ? lines : [...lines, callsPhrase(edge.calls, edge.baseCalls)];
  }

  /**
   * Nodes and labels stand in rows. A link passes each row straight down, through its own label,
   * and bends only between the rows: so it crosses no other label, and no node.
   * @param {dagre.Point[]} stops From the caller's rim to the callee's.
   * @param {Map<number, number>} rowHeights By the row's middle.
   * @param {number[]} rows The middle of each stop's row.
   */
  function route(stops, rowHeights, rows) {
    const sign = Math.sign(rows[rows.length - 1] - rows[0]);
    const rim = (/** @type {number} */ i, /** @type {number} */ side) => rows[i] + side * sign * (rowHeights.get(rows[i]) ?? 0) / 2;
    let path = `M ${stops[0].x} ${stops[0].y}`;
    for (let i = 1; i < stops.length; i++) {
      const from = rim(i - 1, 1), to = rim(i, -1) - (i + 1 === stops.length ? 7 * sign : 0), middle = (from + to) / 2;
      path += ` V ${from} C ${stops[i - 1].x} ${middle} ${stops[i].x} ${middle} ${stops[i].x} ${to}`;
    }
    return `${path} V ${stops[stops.length - 1].y}`;
  }

  /**
   * Spreads the ends of links along the top and the bottom of their nodes, in the order in which
   * they lead away.
   * @param {{box: dagre.Box, end: dagre.Point, next: dagre.Point}[]} ends
   */
  function placeEnds(ends) {
    const sideOf = (/** @type {typeof ends[0]} */ {box, next}) => Math.sign(next.y - box.y);
    ends.sort((a, b) => a.next.x - b.next.x);
    for (const each of ends) {
      const {box, end, next} = each, side = sideOf(each);
      const peers = ends.filter((other) => other.box === box && sideOf(other) === side);
      const slot = (box.width - 16) / peers.length, left = box.x - box.width / 2 + 8 + slot * peers.indexOf(each);
      end.x = Math.max(left + slot / 4, Math.min(next.x, left + slot * 3 / 4));
      end.y = box.y + side * box.height / 2;
    }
  }

  return (/** @type {Slice} */ slice, /** @type {GraphChoice} */ {functions, links}) => {
    const graph = new dagre.graphlib.Graph({multigraph: true});
    graph.setGraph({nodesep: 20, ranksep: 50, edgesep: 14, marginx: 20, marginy: 20});
    ruler.font = `600 12px ${cssValue('--sans')}`;
    const nodes = new Map(functions.map((fn) => {
      // dagre misplaces an edge from a node to itself, so the node tells of it instead.
      const loop = links.find(({caller, callee}) => caller === fn && callee === fn)?.edge;
      const name = nameLines(data.functions[fn].name), lines = [...name, ...figureLines(slice, fn, loop)];
      const box = boxAround(lines, 10);
      graph.setNode(String(fn), box);
      return [fn, {fn, lines, nameLength: name.length, box}];
    }));
    ruler.font = `11px ${cssValue('--sans')}`;
    const arrows = links.filter(({caller, callee}) => caller !== callee).map((link, i) => {
      const lines = labelLines(slice, link);
      const label = {...boxAround(lines, 2), labelpos: 'c', points: /** @type {dagre.Point[]} */ ([])};
      graph.setEdge(String(link.caller), String(link.callee), label, String(i));
      const [from, to] = [link.caller, link.callee].map((fn) => /** @type {dagre.Box} */ (nodes.get(fn)?.box));
      return {link, lines, label, from, to};
    });
    dagre.layout(graph);

    /** @type {Map<number, number>} */
    const rowHeights = new Map();
    for (const {y, height} of [...[...nodes.values()].map(({box}) => box), ...arrows.map(({label}) => label)]) {
      rowHeights.set(y, Math.max(height, rowHeights.get(y) ?? 0));
    }
    placeEnds(arrows.flatMap(({label: {points}, from, to}) => [
      {box: from, end: points[0], next: points[1]},
      {box: to, end: points[points.length - 1], next: points[points.length - 2]}]));
    return {
      ...graph.graph(),
      // In reading order.
      nodes: [...nodes.values()].sort((a, b) => a.box.y - b.box.y || a.box.x - b.box.x),
      arrows: arrows.map(({link, lines, label, from, to}) => ({link, lines, label,
        path: route(label.points, rowHeights, [from.y, ...label.points.slice(1, -1).map(({y}) => y), to.y])})),
    };
  };
})();
