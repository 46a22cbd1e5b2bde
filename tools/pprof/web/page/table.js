// The table of functions. Rows are made in batches, as they are scrolled into view.
'use strict';

/** @type {Panel} */
const tablePanel = (() => {
  const BATCH = 50;
  const panel = byId('table');

  /**
   * @typedef {object} Column
   * @property {string} id
   * @property {string} title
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
        {id, title, key,
         cell: (fn) => html('td', {class: signClass(sums[fn])}, formatValue(slice, sums[fn]))},
        {id: `${id}_share`, title: '%', key,
         cell: (fn) => shareCell(slice, sums[fn], slice.whole, formatShare(slice, sums[fn]))},
      ];
    };
    /** @type {(id: string, title: string, sums: Float64Array) => Column} */
    const perCall = (id, title, sums) => ({
      id, title,
      key: (fn) => (calls[fn] ? sums[fn] / Number(calls[fn]) : -1),
      cell: (fn) => html('td', {class: sums[fn] === 0 && 'muted'},
        formatTimePerCall(slice, sums[fn], calls[fn])),
    });
    /** @type {(id: string, title: string, count: (fn: number) => number) => Column} */
    const countColumn = (id, title, count) => ({
      id, title,
      key: (fn) => (calls[fn] === null ? -1 : Math.abs(count(fn))),
      cell(fn) {
        if (calls[fn] === null) return html('td', {class: 'muted', title: 'not instrumented'}, NO_FIGURE);
        if (id !== 'calls') return html('td', {}, formatCount(count(fn)));
        return html('td', {class: signClass(count(fn))}, formatCalls(count(fn)));
      },
    });

    /** @type {Column[]} */
    const columns = [
      {id: 'name', title: 'Function', key: (fn) => data.functions[fn].name.toLowerCase(),
       cell: (fn) => html('td', {class: 'name', title: data.functions[fn].name},
         nameParts(data.functions[fn].name))},
      ...valueColumns('flat', isCalls(slice) ? callsTitle(slice) : 'Self', slice.flat),
      ...(slice.value.addsUp ? valueColumns('cum', 'Total', slice.cum) : []),
    ];
    if (slice.hasCalls && !isPlainCalls(slice)) columns.push(countColumn('calls', 'Calls', (fn) => calls[fn] ?? 0));
    if (slice.hasCalls && data.isComparison) {
      columns.push(countColumn('before', 'Calls before', (fn) => baseCalls[fn]),
        countColumn('after', 'Calls after', (fn) => baseCalls[fn] + (calls[fn] ?? 0)));
    }
    if (slice.hasCalls && slice.isOwn) {
      const {libraryCalls} = slice;
      columns.push({id: 'library', title: 'Library calls', key: (fn) => Math.abs(libraryCalls[fn]),
        cell: (fn) => html('td', {class: signClass(libraryCalls[fn])}, formatCalls(libraryCalls[fn]))});
    }
    if (slice.hasTimePerCall) {
      columns.push(perCall('self_per_call', 'Self/call', slice.wholeFlat),
        perCall('total_per_call', 'Total/call', slice.wholeCum));
    }
    for (const [id, title] of /** @type {const} */ ([['median', 'Median'], ['p99', '99th pct.']])) {
      const time = (/** @type {number} */ fn) => slice.latencies.get(fn)?.[id] ?? -1;
      if (data.latencies.length === 0 || slice.span) break;
      columns.push({id, title, key: time,
        cell: (fn) => html('td', {}, time(fn) < 0 ? NO_FIGURE : formatTime(time(fn)))});
    }
    return columns;
  }

  /** The rows that are made: a stretch of all, which grows at the end that is scrolled to. */
  class RowWindow {
    /**
     * @param {number[]} order
     * @param {Column[]} columns
     */
    constructor(order, columns) {
      this.order = order;
      this.columns = columns;
      this.body = html('tbody');
      this.first = 0;
      /** @type {number | undefined} */
      this.marked = undefined;
      this.extendDown();
    }

    get end() {
      return this.first + this.body.childElementCount;
    }

    /** @type {(begin: number, end: number) => HTMLElement[]} */
    make(begin, end) {
      return this.order.slice(begin, end).map((fn) => html('tr', {
        'class': 'link',
        'aria-selected': fn === this.marked && 'true',
        'click': () => select(fn),
        'dblclick': () => update({view: 'source'}),
      }, this.columns.map(({cell}) => cell(fn))));
    }

    extendDown() {
      this.body.append(...this.make(this.end, this.end + BATCH));
    }

    extendUp() {
      const first = Math.max(0, this.first - BATCH), fromBottom = panel.scrollHeight - panel.scrollTop;
      this.body.prepend(...this.make(first, this.first));
      this.first = first;
      panel.scrollTop = panel.scrollHeight - fromBottom;
    }

    extendNearView() {
      const MARGIN = 200;
      if (panel.hidden) return;
      while (this.first > 0 && panel.scrollTop < MARGIN) this.extendUp();
      while (this.end < this.order.length && panel.scrollTop + panel.clientHeight + MARGIN > panel.scrollHeight) {
        this.extendDown();
      }
    }

    /** @param {number | undefined} fn */
    mark(fn) {
      this.marked = fn;
      this.body.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
      this.body.children[this.order.indexOf(fn ?? ROOT) - this.first]?.setAttribute('aria-selected', 'true');
    }

    /** @param {number} index */
    rowAt(index) {
      if (index < this.first || index >= this.end + BATCH) {
        this.first = Math.max(0, index - BATCH);
        setChildren(this.body);
      }
      while (this.end < Math.min(index + BATCH / 2, this.order.length)) this.extendDown();
      return this.body.children[index - this.first];
    }
  }

  /** @type {(slice: Slice, matches: Uint8Array | null, sort: string) => RowWindow} */
  const build = remember((slice, matches, sort) => {
    const columns = columnsOf(slice);
    const isReversed = sort.startsWith('-');
    const sorted = columns.find(({id}) => id === sort.slice(Number(isReversed))) ?? columns[1];
    const order = slice.largest(slice.shown.filter((fn) => !matches || matches[fn]), slice.cum)
      .map((fn) => ({fn, key: sorted.key(fn)}))
      .sort((a, b) => (Number(a.key < b.key) - Number(a.key > b.key)) *
        (isReversed === (sorted.id === 'name') ? 1 : -1))
      .map(({fn}) => fn);

    const heads = columns.map(({id, title}) => html('th', {
      'class': id === 'name' && 'name',
      'aria-sort': id === sorted.id && (isReversed === (id === 'name') ? 'descending' : 'ascending'),
    }, html('button', {
      id: `sort-${id}`,
      class: 'plain',
      click() {
        update({sort: id === sorted.id && !isReversed ? `-${id}` : id});
        byId(`sort-${id}`).focus({preventScroll: true});
      },
    }, title)));
    const rows = new RowWindow(order, columns), {scrollLeft} = panel;
    setChildren(panel, html('table', {role: 'grid'}, html('thead', {}, html('tr', {}, heads)), rows.body),
      order.length === 0 && message(matches ? 'No function matches.' : 'There are no functions.'));
    panel.scrollTo(scrollLeft, 0);
    panel.onscroll = () => rows.extendNearView();
    return rows;
  });

  /** @param {Element} row */
  function reveal(row) {
    const {top, bottom, height} = row.getBoundingClientRect(), {scrollLeft} = panel;
    const edges = panel.getBoundingClientRect();
    const isNear = bottom > edges.top - height && top < edges.bottom + height;
    row.scrollIntoView({block: isNear ? 'nearest' : 'center'});
    panel.scrollLeft = scrollLeft;
  }

  return {
    show({slice, matches, selected, isChosen}, revealsSelection) {
      const rows = build(slice, matches, state.sort);
      const at = rows.order.indexOf(selected ?? ROOT);
      if (at >= 0 && isChosen && revealsSelection) reveal(rows.rowAt(at));
      rows.mark(selected);
      rows.extendNearView();
      const rough = slice.hasTimePerCall ? ` A time marked ~ rests on fewer than ${RELIABLE_SAMPLES} samples.` : '';
      const timed = data.isComparison && data.latencies.length > 0 ? ' Percentiles leave out the base.' : '';
      setStatus(`${counted(rows.order.length, 'function')}. Click a heading to sort.${rough}${timed}`);
    },

    press(key, {slice, matches, selected, isChosen}) {
      if (key === 'Enter') {
        update({view: 'source'});
        return true;
      }
      const step = new Map([['ArrowUp', -1], ['ArrowDown', 1]]).get(key);
      const {order, end} = build(slice, matches, state.sort);
      if (!step || order.length === 0) return false;
      const at = order.indexOf(selected ?? ROOT), isAtRow = at >= 0 && (isChosen || at < end);
      select(order[isAtRow ? Math.max(0, Math.min(at + step, order.length - 1)) : 0], 'moving');
      return true;
    },
  };
})();
