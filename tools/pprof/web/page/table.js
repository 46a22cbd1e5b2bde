// The table of functions. Rows are made in batches, as they are scrolled into view.
'use strict';

/** @type {Panel} */
const tablePanel = (() => {
  const BATCH = 100, NARROWEST_NAME = 220;
  const panel = byId('table');

  /**
   * @typedef {object} Column
   * @property {string} id
   * @property {string} title
   * @property {number} width 0 to take what is left.
   * @property {(fn: number) => number | string} key Numbers sort largest first, text from A.
   * @property {(fn: number) => HTMLElement} cell
   */

  /** @param {Slice} slice */
  function columnsOf(slice) {
    const {calls, baseCalls} = slice;
    /** @type {(id: string, title: string, sums: Float64Array) => Column[]} */
    const valueColumns = (id, title, sums) => {
      const key = (/** @type {number} */ fn) => Math.abs(sums[fn]);
      return [
        {id, title, width: 84, key,
         cell: (fn) => html('td', {class: signClass(sums[fn])}, formatValue(slice, sums[fn]))},
        {id: `${id}_share`, title: '%', width: 68, key,
         cell: (fn) => shareCell(slice, sums[fn], slice.whole, formatShare(slice, sums[fn]))},
      ];
    };
    /** @type {(id: string, title: string, sums: Float64Array) => Column} */
    const perCall = (id, title, sums) => ({
      id, title, width: 88,
      key: (fn) => (calls[fn] ? sums[fn] / Number(calls[fn]) : -1),
      cell: (fn) => html('td', {class: sums[fn] === 0 && 'muted'},
        formatTimePerCall(slice, sums[fn], calls[fn])),
    });
    /** @type {(id: string, title: string, count: (fn: number) => number) => Column} */
    const countColumn = (id, title, count) => ({
      id, title, width: 108,
      key: (fn) => (calls[fn] === null ? -1 : Math.abs(count(fn))),
      cell(fn) {
        if (calls[fn] === null) return html('td', {class: 'muted', title: 'not instrumented'}, NO_FIGURE);
        if (id !== 'calls') return html('td', {}, formatCount(count(fn)));
        return html('td', {class: signClass(count(fn))}, formatCalls(count(fn)));
      },
    });

    /** @type {Column[]} */
    const columns = [
      {id: 'name', title: 'Function', width: 0, key: (fn) => data.functions[fn].name.toLowerCase(),
       cell: (fn) => html('td', {class: 'name', title: data.functions[fn].name},
         html('span', {class: 'qualified'}, nameParts(data.functions[fn].name)))},
      ...valueColumns('flat', 'Self', slice.flat),
      ...valueColumns('cum', 'Total', slice.cum),
    ];
    if (data.hasCalls) columns.push(countColumn('calls', 'Calls', (fn) => calls[fn] ?? 0));
    if (data.hasCalls && data.isComparison) {
      columns.push(countColumn('before', 'Calls before', (fn) => baseCalls[fn]),
        countColumn('after', 'Calls after', (fn) => baseCalls[fn] + (calls[fn] ?? 0)));
    }
    if (slice.hasTimePerCall) {
      columns.push(perCall('self_per_call', 'Self/call', slice.wholeFlat),
        perCall('total_per_call', 'Total/call', slice.wholeCum));
    }
    for (const [id, title] of /** @type {const} */ ([['median', 'Median'], ['p99', '99th pct.']])) {
      const time = (/** @type {number} */ fn) => slice.latencies.get(fn)?.[id] ?? -1;
      if (data.latencies.length === 0) break;
      columns.push({id, title, width: 80, key: time,
        cell: (fn) => html('td', {}, time(fn) < 0 ? NO_FIGURE : formatTime(time(fn)))});
    }
    return columns;
  }

  /** @typedef {{order: number[], rowAt: (index: number) => Element}} Table */
  /** @type {(slice: Slice, matches: Uint8Array | null, sort: string) => Table} */
  const build = remember((slice, matches, sort) => {
    const columns = columnsOf(slice);
    const isReversed = sort.startsWith('-');
    const sorted = columns.find(({id}) => id === sort.slice(Number(isReversed))) ?? columns[1];
    const order = slice.largest(slice.shown.filter((fn) => !matches || matches[fn]), slice.cum)
      .map((fn) => ({fn, key: sorted.key(fn)}))
      .sort((a, b) => (Number(a.key < b.key) - Number(a.key > b.key)) *
        (isReversed === (sorted.id === 'name') ? 1 : -1))
      .map(({fn}) => fn);

    const heads = columns.map(({id, title, width}) => html('th', {
      'class': width === 0 && 'name',
      'style': width !== 0 && `width: ${width}px`,
      'aria-sort': id === sorted.id && (isReversed === (id === 'name') ? 'descending' : 'ascending'),
    }, html('button', {
      id: `sort-${id}`,
      class: 'plain',
      click() {
        update({sort: id === sorted.id && !isReversed ? `-${id}` : id});
        byId(`sort-${id}`).focus();
      },
    }, title)));
    const width = columns.reduce((sum, column) => sum + (column.width || NARROWEST_NAME), 0);
    const body = html('tbody');
    setChildren(panel, html('table', {role: 'grid', style: `min-width: ${width}px`}, html('thead', {}, html('tr', {}, heads)), body),
      order.length === 0 && message(matches ? 'No function matches.' : 'There are no functions.'));
    panel.scrollTop = 0;

    const addBatch = () => {
      const made = body.childElementCount;
      fill(body, {}, order.slice(made, made + BATCH).map((fn) => html('tr', {
        class: 'link',
        click: () => select(fn),
        dblclick: () => update({view: 'source'}),
      }, columns.map(({cell}) => cell(fn)))));
    };
    addBatch();
    panel.onscroll = () => {
      if (panel.scrollTop + 2 * panel.clientHeight > panel.scrollHeight) addBatch();
    };
    const rowAt = (/** @type {number} */ index) => {
      if (index >= body.childElementCount) addBatch();
      return body.children[index];
    };
    return {order, rowAt};
  });

  /** @param {Scene} scene */
  function locate({slice, matches, selected}) {
    const {order, rowAt} = build(slice, matches, state.sort);
    const at = order.indexOf(selected ?? ROOT);
    return {order, at, row: at < 0 ? undefined : rowAt(at)};
  }

  return {
    show(scene) {
      const {order, row} = locate(scene);
      panel.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
      row?.setAttribute('aria-selected', 'true');
      const rough = scene.slice.hasTimePerCall ? ` A time marked ~ rests on fewer than ${RELIABLE_SAMPLES} samples.` : '';
      setStatus(`${counted(order.length, 'function')}. Click a heading to sort.${rough}`);
    },

    press(key, scene) {
      if (key === 'Enter') {
        update({view: 'source'});
        return true;
      }
      const step = new Map([['ArrowUp', -1], ['ArrowDown', 1]]).get(key);
      const {order, at, row} = locate(scene);
      if (!step || order.length === 0) return false;
      select(order[row ? Math.max(0, Math.min(at + step, order.length - 1)) : 0], 'tweak');
      panel.querySelector('[aria-selected]')?.scrollIntoView({block: 'nearest'});
      return true;
    },
  };
})();
