// Which functions and links the call graph shows.
'use strict';

/**
 * An edge, or a bridge across functions that are left out. A bridge has no figures.
 * @typedef {object} Link
 * @property {number} caller
 * @property {number} callee
 * @property {number} weight Only to rank it.
 * @property {Edge} [edge]
 * @property {number[]} [via] What a bridge leaves out, on its heaviest stack.
 */

/** @typedef {{functions: number[], links: Link[], omitted: number}} GraphChoice */

const graphChoice = (() => {
  // More would be neither readable nor quick to lay out.
  const MOST_NODES = 30, HOTTEST = 14, MOST_LINKS = 48, MOST_NEIGHBOURS = 8;
  const {abs} = Math;

  /** @type {(edge: Edge) => Link} */
  const linkOf = (edge) => ({caller: edge.caller, callee: edge.callee, weight: abs(edge.cum), edge});

  /** @type {(a: Link, b: Link) => number} */
  const heaviestFirst = (a, b) => b.weight - a.weight || abs(b.edge?.calls ?? 0) - abs(a.edge?.calls ?? 0);

  /** @type {(slice: Slice, chosen: Set<number>) => Link[]} */
  const edgesAmong = (slice, chosen) => [...chosen].flatMap((fn) => slice.edgesFrom(fn))
    .filter(({callee}) => chosen.has(callee)).map(linkOf);

  /**
   * Whether a function only hands its value on to one callee.
   * @type {(slice: Slice, fn: number) => boolean}
   */
  const isWrapper = (slice, fn) => slice.cum[fn] !== 0 &&
    slice.edgesFrom(fn).some(({callee, cum}) => callee !== fn && cum / slice.cum[fn] >= 0.9);

  /**
   * The hottest, `main`, and the heaviest where the work branches. Wrappers of the user's own come
   * last, if there is room. `stacked` has whole stacks, which the value calls has not.
   * @type {(slice: Slice, stacked: Slice) => number[]}
   */
  function heaviestFunctions(slice, stacked) {
    const all = slice.shown.filter((fn) => fn !== overheadRow);
    const chosen = new Set(slice.largest(all.filter((fn) => slice.flat[fn] !== 0), slice.flat).slice(0, HOTTEST));
    const heaviest = stacked.largest(all, stacked.cum);
    /** @type {((fn: number) => boolean)[]} */
    const tiers = [
      (fn) => data.functions[fn].name === 'main',
      (fn) => stacked.cum[fn] !== 0 && !isWrapper(stacked, fn),
      (fn) => stacked.cum[fn] !== 0 && data.functions[fn].isOwn,
      (fn) => !isWrapper(stacked, fn),
    ];
    for (const isWanted of tiers) {
      for (let i = 0; i < heaviest.length && chosen.size < MOST_NODES; i++) {
        if (isWanted(heaviest[i])) chosen.add(heaviest[i]);
      }
    }
    return [...chosen];
  }

  /**
   * Stacks tell which functions really lead to which: edges would also join two callers of a
   * shared helper to each other's callees.
   * @type {(rows: Rows, chosen: Set<number>) => Link[]}
   */
  function bridgesIn(rows, chosen) {
    const marks = new Uint8Array(data.functions.length);
    for (const each of chosen) marks[each] = 1;
    /** @type {Map<number, {weight: number, most: number, from: number, to: number}>} */
    const bridges = new Map();
    const {fn} = stacks;
    for (let row = 0; row < rows.length; row++) {
      const value = rows.value[row], end = rows.end[row];
      for (let to = rows.begin[row], from = -1; to < end; to++) {
        if (!marks[fn[to]]) continue;
        if (from >= 0 && from < to - 1 && fn[from] !== fn[to]) {
          const key = fn[from] * marks.length + fn[to];
          let bridge = bridges.get(key);
          if (!bridge) bridges.set(key, bridge = {weight: 0, most: 0, from, to});
          if (abs(value) > bridge.most) Object.assign(bridge, {most: abs(value), from, to});
          bridge.weight += value;
        }
        from = to;
      }
    }
    return [...bridges.values()].map(({weight, from, to}) =>
      ({caller: fn[from], callee: fn[to], weight: abs(weight), via: [...fn.subarray(from + 1, to)]}));
  }

  /**
   * For a function that no stack leads to: the shortest way by edges from another that is shown.
   * @type {(slices: Slice[], callee: number, chosen: Set<number>) => Link[]}
   */
  function bridgeByEdges(slices, callee, chosen) {
    const below = new Map([[callee, callee]]);
    for (const fn of below.keys()) {
      for (const {caller} of slices.flatMap((slice) => slice.edgesInto(fn))) {
        if (caller === ROOT || below.has(caller)) continue;
        below.set(caller, fn);
        if (!chosen.has(caller)) continue;
        const via = [];
        for (let step = fn; step !== callee; step = below.get(step) ?? callee) via.push(step);
        return [{caller, callee, weight: 0, via}];
      }
    }
    return [];
  }

  /**
   * First the heaviest links by which each function is reached from a root, then the heaviest others.
   * @type {(slice: Slice, functions: number[], links: Link[]) => GraphChoice}
   */
  function keepHeaviest(slice, functions, links) {
    const all = [...links].sort(heaviestFirst);
    const isCalled = (/** @type {number} */ fn) => all.some(({caller, callee}) => callee === fn && caller !== fn);
    const reached = new Set();
    const kept = new Set(all.filter(({caller, callee}) => caller === callee));
    const most = MOST_LINKS + kept.size;
    for (const root of slice.largest(functions, slice.cum).sort((a, b) => Number(isCalled(a)) - Number(isCalled(b)))) {
      reached.add(root);
      for (let next; (next = all.find(({caller, callee}) => reached.has(caller) && !reached.has(callee)));) {
        kept.add(next);
        reached.add(next.callee);
      }
    }
    for (const link of all) if (kept.size < most) kept.add(link);
    return {functions, links: [...kept], omitted: all.length - kept.size};
  }

  const stackedOf = remember((/** @type {Slice} */ slice) => (slice.value.addsUp ? slice
    : slice.withValue(data.values.find(({addsUp}) => addsUp)?.name ?? '') ?? slice));
  const heaviestOf = remember((/** @type {Slice} */ slice) => heaviestFunctions(slice, stackedOf(slice)));

  return {
    heaviest: heaviestOf,

    /** @type {(slice: Slice, added: number | undefined) => GraphChoice} */
    overview(slice, added) {
      const chosen = new Set([...heaviestOf(slice), ...(added === undefined ? [] : [added])]);
      const stacked = stackedOf(slice), edges = edgesAmong(slice, chosen);
      // An edge that was counted across other code is a bridge already.
      const bridges = bridgesIn(stacked.rows, chosen).filter(({caller, callee}) =>
        !edges.some(({edge}) => edge?.isIndirect && edge.caller === caller && edge.callee === callee));
      const links = [...edges, ...(stacked === slice ? bridges : bridges.map((each) => ({...each, weight: 0})))];
      for (const fn of chosen) {
        if (links.some(({caller, callee}) => callee === fn && caller !== fn)) continue;
        links.push(...bridgeByEdges([slice, stacked], fn, chosen));
      }
      return keepHeaviest(stacked, [...chosen], links);
    },

    /**
     * A function, and its heaviest callers and callees, level by level.
     * @type {(slice: Slice, center: number) => GraphChoice}
     */
    neighbourhood(slice, center) {
      const chosen = new Set([center]);
      /** @type {Set<Edge | undefined>} */
      const ways = new Set();
      for (const far of /** @type {const} */ (['caller', 'callee'])) {
        let level = [center];
        for (const most of [MOST_NEIGHBOURS, MOST_NEIGHBOURS / 2]) {
          const next = level.flatMap((fn) => (far === 'caller' ? slice.edgesInto(fn) : slice.edgesFrom(fn)));
          level = [];
          for (const link of next.map(linkOf).sort(heaviestFirst)) {
            if (level.length === most || link[far] === ROOT || chosen.has(link[far])) continue;
            level.push(link[far]);
            chosen.add(link[far]);
            ways.add(link.edge);
          }
        }
      }
      const isWay = (/** @type {Link} */ {edge, caller, callee}) => ways.has(edge) || caller === center || callee === center;
      const all = edgesAmong(slice, chosen).sort((a, b) => Number(isWay(b)) - Number(isWay(a)) || heaviestFirst(a, b));
      return {functions: [...chosen], links: all.slice(0, MOST_LINKS), omitted: Math.max(0, all.length - MOST_LINKS)};
    },
  };
})();
