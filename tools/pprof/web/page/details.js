// The side panel: the selected function's figures, callers, callees and call sites.
'use strict';

/** @type {(slice: Slice, fn: number | undefined, framePath: string) => void} */
const showDetails = (() => {
  const FIRST_ROWS = 8;
  const panel = byId('details');

  /** @type {(slice: Slice, fn: number) => [string, string][]} */
  function valueFigures(slice, fn) {
    /** @type {(title: string, value: number, base: number) => [string, string][]} */
    function figuresOf(title, value, base) {
      /** @type {[string, string]} */
      const figure = [`${title}, ${formatShare(slice, value)}`, formatValue(slice, value)];
      if (!data.isComparison || isCalls(slice)) return [figure];
      return [figure, [`${title} before`, formatMagnitude(slice, base)], [`${title} after`, formatMagnitude(slice, base + value)]];
    }
    if (isPlainCalls(slice)) return [];
    return [...figuresOf(isCalls(slice) ? callsTitle(slice) : 'Self', slice.flat[fn], slice.baseFlat[fn]),
            ...(slice.value.addsUp ? figuresOf('Total', slice.cum[fn], slice.baseCum[fn]) : [])];
  }

  /** @type {(slice: Slice, fn: number) => [string, string][]} */
  function callFigures(slice, fn) {
    if (!slice.hasCalls) return [];
    const calls = slice.calls[fn];
    /** @type {[string, string][]} */
    const figures = [[isPlainCalls(slice) ? `Calls, ${formatShare(slice, slice.flat[fn])}` : 'Calls',
      data.isComparison && calls === 0 ? 'unchanged' : formatCalls(calls, 'not counted')]];
    if (calls !== null && slice.hasTimePerCall) {
      figures.push(['Self per call', formatTimePerCall(slice, slice.wholeFlat[fn], calls)],
        ['Total per call', formatTimePerCall(slice, slice.wholeCum[fn], calls)]);
    } else if (calls !== null && data.isComparison) {
      figures.push(['Calls before', formatCount(slice.baseCalls[fn])],
        ['Calls after', formatCount(slice.baseCalls[fn] + calls)]);
    }
    if (slice.isOwn) figures.push(['Library calls', formatCalls(slice.libraryCalls[fn])]);
    return figures;
  }

  /**
   * @typedef {object} Entry
   * @property {() => Child[]} label
   * @property {number | null} calls
   * @property {number} baseCalls
   * @property {number} cum
   * @property {string} [elsewhere] Why it shows no value.
   * @property {() => void} [open]
   */

  /** @type {(slice: Slice, fn: number, entry: Entry) => HTMLElement} */
  function entryRow(slice, fn, {label, calls, baseCalls, cum, elsewhere, open}) {
    const count = calls === null ? 'unknown'
      : data.isComparison ? `${formatCount(baseCalls)} → ${formatCount(baseCalls + calls)}` : formatCount(calls);
    return html('tr', open ? {class: 'link', click: open} : {},
      html('td', {class: 'name'}, open ? html('button', {class: 'plain'}, label()) : html('i', {class: 'muted'}, label())),
      slice.hasCalls && html('td', {class: `count ${calls === null ? 'muted' : data.isComparison ? signClass(calls) : ''}`}, count),
      !isCalls(slice) && (elsewhere ? html('td', {class: 'muted', title: elsewhere}, NO_FIGURE) : shareCell(slice, cum, slice.cum[fn])));
  }

  /** @type {(slice: Slice, fn: number, id: string, title: string, entries: Entry[], ...notes: Child[]) => HTMLElement} */
  function entryTable(slice, fn, id, title, entries, ...notes) {
    const {abs} = Math;
    const sorted = [...entries].sort((a, b) =>
      abs(b.cum) - abs(a.cum) || abs(b.calls ?? 0) - abs(a.calls ?? 0) || b.baseCalls - a.baseCalls);
    const rows = (/** @type {Entry[]} */ some) => some.map((entry) => entryRow(slice, fn, entry));
    const note = (/** @type {Child} */ content) => html('tr', {}, html('td', {class: 'name muted'}, content));
    const rest = sorted.slice(FIRST_ROWS);
    return html('div', {class: 'edges'}, html('table', {id},
      html('thead', {}, html('tr', {}, html('th', {class: 'name'}, title),
        slice.hasCalls && html('th', {}, 'Calls'), !isCalls(slice) && html('th', {}, 'Total'))),
      html('tbody', {}, rows(sorted.slice(0, FIRST_ROWS)),
        sorted.length === 0 && note('none'),
        rest.length > 0 && note(moreButton(rest.length, () => rows(rest))))),
    notes.map((text) => text !== false && html('p', {class: 'note'}, text)));
  }

  /** @type {(edge: Edge, other: number) => Entry} */
  const edgeEntry = (edge, other) => ({
    ...edge,
    label: () => [html('span', {title: data.functions[other].name}, nameParts(data.functions[other].name))],
    elsewhere: edge.isIndirect ? 'It is on the row of the uncounted code between the two.' : '',
    open: () => select(other),
  });

  /** @type {(slice: Slice, fn: number) => Entry[]} */
  const callersOf = (slice, fn) => slice.edgesInto(fn).flatMap((edge) => {
    if (edge.caller !== ROOT) return [edgeEntry(edge, edge.caller)];
    const unknown = slice.fromUnknown.get(fn), elsewhere = 'It is on the rows of the callers that were sampled.';
    const calls = (edge.calls ?? 0) - (unknown?.calls ?? 0), baseCalls = edge.baseCalls - (unknown?.baseCalls ?? 0);
    return [
      ...(unknown ? [{...unknown, label: () => ['unknown caller'], cum: 0, elsewhere}] : []),
      ...(calls !== 0 || baseCalls !== 0
        ? [{calls, baseCalls, label: () => ['no counted caller'], cum: edge.cum, elsewhere: edge.cum === 0 ? elsewhere : ''}] : []),
    ];
  });

  /** @type {(site: Site) => Entry} */
  const siteEntry = (site) => ({
    ...site,
    label: () => [html('span', {class: 'place'}, formatPlace(site)), ' ', ...nameParts(data.functions[site.caller].name)],
    open: () => update({view: 'source', fn: data.functions[site.caller].name, line: String(site.line)}),
  });

  /** @type {(slice: Slice, edges: Edge[]) => Child[]} Why some of these have no count. */
  function reasonsForUnknown(slice, edges) {
    const unknown = slice.hasCalls ? edges.filter(({calls}) => calls === null) : [];
    const isCounted = (/** @type {Edge} */ {caller, callee}) => slice.calls[caller] !== null && slice.calls[callee] !== null;
    return [
      !unknown.every(isCounted) && 'Calls from or to a function that is not instrumented are unknown.',
      unknown.some(isCounted) && 'An edge has no count if calls from an unknown caller may belong to it.',
    ];
  }

  /** @type {(slice: Slice, fn: number) => Child[]} */
  function edgeTables(slice, fn) {
    const unknown = slice.fromUnknown.get(fn), callees = slice.edgesFrom(fn);
    const sites = slice.sitesInto(fn).filter(hasFigure);
    const unknownCalls = unknown && (data.isComparison ? 'some calls' : counted(unknown.calls, 'call'));
    return [
      entryTable(slice, fn, 'callers', 'Callers', callersOf(slice, fn),
        unknown !== undefined && `The caller of ${unknownCalls} is unknown. They are in the function's count, but on no edge.`,
        ...reasonsForUnknown(slice, slice.edgesInto(fn))),
      entryTable(slice, fn, 'callees', 'Callees', callees.map((edge) => edgeEntry(edge, edge.callee)),
        ...reasonsForUnknown(slice, callees)),
      sites.some(({line}) => line !== 0) && entryTable(slice, fn, 'sites', 'Called at', sites.map(siteEntry)),
    ];
  }

  return remember((slice, fn, framePath) => {
    if (fn === undefined) return setChildren(panel, message('There are no functions.'));
    const about = data.functions[fn], latency = slice.latencies.get(fn);
    const hadFocus = panel.contains(document.activeElement);
    const heading = html('h2', {tabindex: -1}, nameParts(about.name));
    const {name, meaning} = slice.value;
    const isHidden = slice.isOwn && !about.isOwn;
    setChildren(panel, heading,
      about.fullName !== about.name && html('p', {id: 'signature'}, about.fullName),
      about.file !== 0 && html('button', {
        id: 'place',
        class: 'plain place',
        title: data.files[about.file].path,
        click: () => openView('source'),
      }, formatPlace(about)),
      isHidden && html('p', {class: 'note'}, 'This is not your own code: its figures are charged to its callers.'),
      html('div', {id: 'figures'}, html('h3', {}, name, meaning && html('span', {class: 'note'}, ` ${meaning}`)),
        figureList([...valueFigures(slice, fn), ...callFigures(slice, fn)])),
      statesSection(slice, fn),
      sizesSection(slice, fn, framePath, state.inverted !== ''),
      edgeTables(slice, fn),
      latency !== undefined && latencySection(slice, latency));
    if (hadFocus) heading.focus();
    panel.scrollTop = 0;
  });
})();
