// The side panel: the selected function's figures, callers and callees.
'use strict';

/** @type {(slice: Slice, fn: number | undefined) => void} */
const showDetails = (() => {
  const FIRST_EDGES = 12;
  const panel = byId('details');

  /** @type {(slice: Slice, fn: number) => [string, string][]} */
  function figuresOf(slice, fn) {
    const calls = slice.calls[fn], flat = slice.flat[fn], cum = slice.cum[fn];
    /** @type {[string, string][]} */
    const figures = [[`Self, ${formatShare(slice, flat)}`, formatValue(slice, flat)],
                     [`Total, ${formatShare(slice, cum)}`, formatValue(slice, cum)]];
    if (data.hasCalls) figures.push(['Calls', formatCalls(calls, 'not counted')]);
    if (calls === null) return figures;
    if (slice.hasTimePerCall) {
      figures.push(['Self per call', formatTimePerCall(slice, slice.wholeFlat[fn], calls)],
        ['Total per call', formatTimePerCall(slice, slice.wholeCum[fn], calls)]);
    } else if (data.isComparison) {
      figures.push(['Calls before', formatCount(slice.baseCalls[fn])],
        ['Calls after', formatCount(slice.baseCalls[fn] + calls)]);
    }
    return figures;
  }

  /** @type {(slice: Slice, edge: Edge, end: 'caller' | 'callee', whole: number) => HTMLElement} */
  function edgeRow(slice, edge, end, whole) {
    const other = edge[end];
    const name = data.functions[other]?.name ?? (other === ROOT ? 'no known caller' : 'unknown caller');
    const label = other < 0 ? html('i', {class: 'muted'}, name)
                            : html('button', {class: 'plain qualified'}, nameParts(name));
    return html('tr', other < 0 ? {} : {class: 'link', click: () => select(other)},
      html('td', {class: 'name', title: name}, label),
      data.hasCalls && html('td', {class: edge.calls === null && 'muted'},
        formatCalls(edge.calls, 'unknown')),
      other === UNKNOWN ? html('td') : shareCell(slice, edge.cum, whole));
  }

  /** @type {(slice: Slice, fn: number, edges: Edge[], end: 'caller' | 'callee') => HTMLElement} */
  function edgeTable(slice, fn, edges, end) {
    const {abs} = Math;
    const own = edges.filter((edge) => edge[end === 'caller' ? 'callee' : 'caller'] === fn)
      .sort((a, b) => abs(b.cum) - abs(a.cum) || abs(b.calls ?? 0) - abs(a.calls ?? 0));
    const rows = (/** @type {Edge[]} */ some) =>
      some.map((edge) => edgeRow(slice, edge, end, slice.cum[fn]));
    const note = (/** @type {Child} */ content) =>
      html('tr', {}, html('td', {class: 'name muted'}, content));
    const body = html('tbody', {}, rows(own.slice(0, FIRST_EDGES)),
      own.length === 0 && note('none'),
      own.length > FIRST_EDGES && note(html('button',
        {class: 'plain', click: () => setChildren(body, rows(own))},
        `${formatCount(own.length - FIRST_EDGES)} more…`)));
    return html('table', {id: `${end}s`},
      html('thead', {}, html('tr', {},
        html('th', {class: 'name'}, end === 'caller' ? 'Callers' : 'Callees'),
        data.hasCalls && html('th', {style: 'width: 100px'}, 'Calls'),
        html('th', {style: 'width: 80px'}, 'Total'))),
      body);
  }

  return remember((slice, fn) => {
    if (fn === undefined) return setChildren(panel, message('There are no functions.'));
    const about = data.functions[fn], edges = slice.edges([fn]), latency = slice.latencies.get(fn);
    const hadFocus = panel.contains(document.activeElement);
    const heading = html('h2', {tabindex: -1}, nameParts(about.name));
    setChildren(panel, heading,
      about.fullName !== about.name && html('p', {id: 'signature'}, about.fullName),
      about.file !== 0 && html('button', {
        id: 'place',
        class: 'plain',
        title: data.files[about.file].path,
        click: () => update({view: 'source'}),
      }, formatPlace(about)),
      figureList(figuresOf(slice, fn)),
      latency !== undefined && latencySection(latency),
      edgeTable(slice, fn, edges, 'caller'),
      edgeTable(slice, fn, edges, 'callee'));
    if (hadFocus) heading.focus();
    panel.scrollTop = 0;
  });
})();
