// The selected function's source, with the value of each line and the calls that it makes.
'use strict';

/** @type {Panel} */
const sourcePanel = (() => {
  const CONTEXT = 2;  // As in source_excerpts.cc.
  const FIRST_SITES = 3;
  const panel = byId('source');
  const {abs} = Math;

  /** @param {FileData} file */
  function linesOf(file) {
    /** @type {Map<number, string>} */
    const lines = new Map();
    for (const [line, text] of file.excerpts) text.split('\n').forEach((each, i) => lines.set(line + i, each));
    return lines;
  }

  /** @type {(kind: string, ...content: (Child | Child[])[]) => HTMLElement} */
  const noteRow = (kind, ...content) =>
    html('tr', {class: kind}, html('td', {colspan: 3}), html('td', {class: 'name'}, ...content));

  /** @type {(slice: Slice, sites: Site[]) => HTMLElement[]} */
  function siteRows(slice, sites) {
    const figures = (/** @type {Site} */ {cum, calls, baseCalls}) => [
      slice.hasCalls && (calls === null ? 'unknown calls' : callsPhrase(calls, baseCalls)),
      cum !== 0 && !isCalls(slice) && formatValue(slice, cum)].filter(Boolean).join(', ');
    const row = (/** @type {Site} */ site) => noteRow('site', `↳ ${figures(site)}: `,
      html('button', {class: 'plain', title: data.functions[site.callee].name, click: () => select(site.callee)},
        nameParts(data.functions[site.callee].name)));
    const sorted = [...sites].sort((a, b) => abs(b.cum) - abs(a.cum) || abs(b.calls ?? 0) - abs(a.calls ?? 0));
    const rest = sorted.length > FIRST_SITES + 1 ? sorted.splice(FIRST_SITES) : [];
    return [...sorted.map(row), ...(rest.length > 0 ? [noteRow('site', moreButton(rest.length, () => rest.map(row)))] : [])];
  }

  /** @type {(slice: Slice, fn: number, file: number, marked: number) => HTMLElement} */
  function fileTable(slice, fn, file, marked) {
    const about = data.functions[fn], {path} = data.files[file];
    const texts = linesOf(data.files[file]);
    const values = new Map(slice.lines(fn).filter((each) => each.file === file && each.cum !== 0).map((each) => [each.line, each]));
    const sites = slice.sitesFrom(fn).filter((each) => each.file === file && hasFigure(each));
    const sitesAt = lookUpBy(() => sites, 'line');
    const wanted = new Set([...values.keys(), ...sites.map(({line}) => line)]);
    const want = (/** @type {number} */ first, /** @type {number} */ last) => {
      for (let line = first; line <= last; line++) if (texts.has(line)) wanted.add(line);
    };
    for (const line of [...wanted]) {
      const isInside = file === about.file && line >= about.line && line <= about.lastLine;
      if (line !== 0 && !isInside) want(line - CONTEXT, line + CONTEXT);
    }
    if (file === about.file && about.line !== 0) want(about.line - CONTEXT, about.lastLine);

    const most = [...values.values()].reduce((largest, {cum}) => Math.max(largest, abs(cum)), 0);
    const rows = [...wanted].sort((a, b) => a - b).flatMap((line, i, lines) => {
      const {flat, cum} = values.get(line) ?? {flat: 0, cum: 0};
      const kind = cum === 0 ? '' : abs(cum) === most ? 'sampled hottest' : 'sampled';
      return [i > 0 && lines[i - 1] !== line - 1 && texts.size > 0 && noteRow('gap', '⋯'),
        html('tr', {'class': kind, 'aria-selected': line === marked && 'true'},
          [slice.value.addsUp ? flat : 0, cum].map((value) => (value === 0 ? html('td') : shareCell(slice, value, slice.cum[fn]))),
          html('td', {class: 'muted'}, line === 0 ? '?' : String(line)),
          html('td', {class: 'name'}, texts.get(line) ?? '')),
        ...siteRows(slice, sitesAt(line))];
    });
    const titles = slice.value.addsUp ? ['Self', 'Total'] : ['', isCalls(slice) ? callsTitle(slice) : 'Self'];
    return html('table', {},
      html('thead', {}, html('tr', {}, [...titles, 'Line'].map((title) => html('th', {}, title)),
        html('th', {class: 'name'}, path || 'no line information'))),
      html('tbody', {}, file !== 0 && texts.size === 0 &&
        noteRow('gap', 'pprof did not find this source: try --source_path.'), rows));
  }

  /** @type {(slice: Slice, fn: number) => number[]} Its own first. */
  function filesOf(slice, fn) {
    const used = slice.lines(fn).map(({file}) => file), home = data.functions[fn].file;
    return [...new Set(home === 0 ? used : [home, ...used])];
  }

  /** @type {(slice: Slice, fn: number) => boolean} */
  const hasSource = (slice, fn) => filesOf(slice, fn).some((file) => data.files[file].excerpts.length > 0);

  /**
   * Up the callers, the heaviest first, to one that has source. Gives the edge that leaves it.
   * @type {(slice: Slice, fn: number, mustBeOwn: boolean) => Edge | undefined}
   */
  function callerWithSource(slice, fn, mustBeOwn) {
    const seen = new Set([ROOT, fn]);
    const ways = [{fn, weight: Infinity, edge: /** @type {Edge | undefined} */ (undefined)}];
    for (let way; (way = ways.pop());) {
      if ((!mustBeOwn || data.functions[way.fn].isOwn) && hasSource(slice, way.fn)) return way.edge;
      for (const edge of slice.edgesInto(way.fn).filter(({caller}) => !seen.has(caller))) {
        seen.add(edge.caller);
        ways.push({fn: edge.caller, weight: Math.min(way.weight, abs(edge.cum)), edge});
      }
      ways.sort((a, b) => a.weight - b.weight);
    }
    return undefined;
  }

  /** @type {(slice: Slice, edge: Edge) => number} The heaviest line that makes its calls, or -1. */
  const lineOf = (slice, edge) => slice.sitesFrom(edge.caller).filter(({callee}) => callee === edge.callee)
    .sort((a, b) => abs(b.cum) - abs(a.cum)).at(0)?.line ?? -1;

  /** @type {(slice: Slice, edge: Edge) => HTMLElement} */
  const callerLink = (slice, edge) => html('button', {
    class: 'plain place',
    click: () => update({fn: data.functions[edge.caller].name, line: String(lineOf(slice, edge))}),
  }, nameParts(data.functions[edge.caller].name));

  /** @type {(slice: Slice, fn: number, marked: number) => void} */
  const build = remember((slice, fn, marked) => {
    const files = filesOf(slice, fn);
    if (files.every((file) => file === 0)) {
      return setChildren(panel, message(`${data.functions[fn].name} has no line information. Code needs -g to have it.`));
    }
    setChildren(panel, files.map((file) => fileTable(slice, fn, file, marked)));
    panel.scrollTo(0, 0);
    const row = /** @type {HTMLElement | null} */ (panel.querySelector('[aria-selected]') ?? panel.querySelector('.hottest'));
    if (row && row.getBoundingClientRect().bottom > panel.getBoundingClientRect().bottom - 60) row.scrollIntoView({block: 'center'});
  });

  return {
    show({slice, selected}) {
      setStatus(slice.value.addsUp ? 'Total includes what the line calls, inlined or not.' : '');
      if (selected === undefined) return setChildren(panel, message('There are no functions.'));
      const edge = callerWithSource(slice, selected, false);
      if (!edge) return build(slice, selected, Number(state.line) || -1);
      const {name, file} = data.functions[selected], own = callerWithSource(slice, selected, true);
      showNotice(nameParts(name), file === 0 ? ' has no source' : ` is in ${data.files[file].path}, which pprof did not find (try --source_path)`,
        '. The nearest caller that has source is ', callerLink(slice, edge),
        own && own !== edge ? [', and the nearest of your own is ', callerLink(slice, own)] : [], '.');
      return build(slice, edge.caller, lineOf(slice, edge));
    },
  };
})();
