// The selected function's source, with the value of each line.
'use strict';

/** @type {Panel} */
const sourcePanel = (() => {
  const CONTEXT = 2;  // As in source_excerpts.cc.
  const panel = byId('source');

  /** @param {FileData} file */
  function linesOf(file) {
    /** @type {Map<number, string>} */
    const lines = new Map();
    for (const [line, text] of file.excerpts) text.split('\n').forEach((each, i) => lines.set(line + i, each));
    return lines;
  }

  /** @param {string} text */
  const gapRow = (text) => html('tr', {class: 'gap'}, html('td', {colspan: 3}), html('td', {class: 'name'}, text));

  /** @type {(slice: Slice, fn: number, file: number, values: Map<number, {flat: number, cum: number}>) => HTMLElement} */
  function fileTable(slice, fn, file, values) {
    const about = data.functions[fn], {path} = data.files[file];
    const texts = linesOf(data.files[file]);
    const wanted = new Set(values.keys());
    const want = (/** @type {number} */ first, /** @type {number} */ last) => {
      for (let line = first; line <= last; line++) if (texts.has(line)) wanted.add(line);
    };
    for (const line of values.keys()) {
      const isInside = file === about.file && line >= about.line && line <= about.lastLine;
      if (line !== 0 && !isInside) want(line - CONTEXT, line + CONTEXT);
    }
    if (file === about.file && about.line !== 0) want(about.line - CONTEXT, about.lastLine);

    const most = [...values.values()].reduce((largest, {cum}) => Math.max(largest, Math.abs(cum)), 0);
    const rows = [...wanted].sort((a, b) => a - b).flatMap((line, i, lines) => {
      const {flat, cum} = values.get(line) ?? {flat: 0, cum: 0};
      const kind = cum === 0 ? '' : Math.abs(cum) === most ? 'sampled hottest' : 'sampled';
      return [i > 0 && lines[i - 1] !== line - 1 && texts.size > 0 && gapRow('⋯'),
        html('tr', {class: kind},
          [flat, cum].map((value) => (value === 0 ? html('td') : shareCell(slice, value, slice.cum[fn]))),
          html('td', {class: 'muted'}, line === 0 ? '?' : String(line)),
          html('td', {class: 'name'}, texts.get(line) ?? ''))];
    });
    return html('table', {},
      html('thead', {}, html('tr', {}, ['Self', 'Total', 'Line'].map((title) => html('th', {}, title)),
        html('th', {class: 'name'}, path || 'no line information'))),
      html('tbody', {}, file !== 0 && texts.size === 0 &&
        gapRow('pprof did not find this source: try --source_path.'), rows));
  }

  /** @type {(slice: Slice, fn: number | undefined) => void} */
  const build = remember((slice, fn) => {
    if (fn === undefined) return setChildren(panel, message('There are no functions.'));
    const {name, file: home} = data.functions[fn];
    const values = slice.lines(fn);
    const files = [...new Set([home, ...values.keys()])].filter((file) => file !== 0 || values.has(0));
    if (files.every((file) => file === 0)) {
      return setChildren(panel, message(`${name} has no line information. Code needs -g to have it.`));
    }
    setChildren(panel, files.map((file) => fileTable(slice, fn, file, values.get(file) ?? new Map())));
    panel.scrollTo(0, 0);
    const hottest = /** @type {HTMLElement | null} */ (panel.querySelector('.hottest'));
    if (hottest && hottest.offsetTop > panel.clientHeight - 60) hottest.scrollIntoView({block: 'center'});
  });

  return {
    show({slice, selected}) {
      build(slice, selected);
      setStatus('Total includes what the line calls, inlined or not.');
    },
  };
})();
