// Ties the controls and the keys to the state, and draws what the state asks for.
'use strict';

const PANELS = new Map([
  ['flame', flamePanel], ['table', tablePanel], ['graph', graphPanel], ['source', sourcePanel],
]);
if (data.heapCharts.length > 0) PANELS.set('heap', heapPanel);
if (timelines.length > 0) PANELS.set('timeline', timelinePanel);
const valueSwitch = /** @type {HTMLSelectElement} */ (byId('value'));
const threadSwitch = /** @type {HTMLSelectElement} */ (byId('thread'));
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const help = /** @type {HTMLDialogElement} */ (byId('help'));
const hasSizes = data.figures.some(({sizeRows}) => sizeRows !== undefined);
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

const currentSlice = remember(sliceOf);
const matchesOf = remember((/** @type {string} */ text) => (text ? findFunctions(text) : null));

/** The function with the most of its own. In a comparison, one that changed as the total did. */
const hottestOf = remember((/** @type {Slice} */ slice) => {
  const functions = slice.largest(
    slice.shown.filter((fn) => !data.functions[fn].name.startsWith('[')), slice.flat);
  return functions.find((fn) => slice.flat[fn] * slice.total > 0) ?? functions.at(0) ?? slice.shown.at(0);
});

const meaningOf = (/** @type {ValueData} */ {meaning, isExact}) => meaning + (isExact ? ' (exact)' : '');

/** Namesakes may be told apart in other ways than when a link was made, but an address still says which. */
const functionNamed = remember((/** @type {string} */ name) => {
  const at = name.includes('@') ? name.slice(name.lastIndexOf('@') + 1) : '0';
  const fn = functionsByName.get(name) ?? data.functions.findIndex((each) => at !== '0' && each.name && each.address === at);
  return fn < 0 ? undefined : fn;
});

const currentView = () => (PANELS.has(state.view) ? state.view : DEFAULTS.view);

/** @returns {Scene} */
function currentScene() {
  const slice = currentSlice(state.value, state.thread, state.own === '1', state.span);
  const chosen = functionNamed(state.fn);
  return {
    slice,
    selected: chosen ?? hottestOf(slice),
    isChosen: chosen !== undefined,
    matches: matchesOf(state.search.trim()),
  };
}

/**
 * Threads come largest first, each with its share of the value, or with its own change.
 * @type {(value: ValueData, isOwn: boolean) => void}
 */
const listThreads = remember((value, isOwn) => {
  const totals = threadTotals(value, isOwn);
  const size = (/** @type {number} */ thread) => Math.abs(totals[thread].total);
  const all = [...data.threads.keys()];
  const total = all.reduce((sum, thread) => sum + size(thread), 0);
  const share = (/** @type {number} */ thread) => {
    const part = totals[thread].total, whole = data.isComparison ? totals[thread].baseTotal : total;
    if (whole === 0) return part === 0 ? '0%' : 'new';
    return `${plus(part)}${Math.round(100 * part / whole) || 0}%`;
  };
  const named = all.filter((thread) => data.threads[thread] !== '');
  byId('thread-label').hidden = named.length === 0;
  setChildren(threadSwitch, html('option', {value: ''}, 'all'),
    named.sort((a, b) => size(b) - size(a)).map((thread) => html('option',
      {value: data.threads[thread]}, `${data.threads[thread]} (${share(thread)})`)));
});

/** @type {(slice: Slice, matches: Uint8Array | null) => void} */
const showTotals = remember((slice, matches) => {
  const ignoresSpan = !slice.span && parseSpan(state.span) !== undefined;
  const {name} = slice.value;
  const parts = [data.isComparison
    ? `${formatWithShare(slice, slice.total)} ${name} against the base`
    : `${formatValue(slice, slice.total)} ${name}`];
  if (slice.hasCalls && !isCalls(slice)) {
    parts.push(data.isComparison && slice.totalCalls === 0
      ? 'as many calls' : plus(slice.totalCalls) + counted(slice.totalCalls, 'call'));
  }
  if (slice.span) parts.push(`in a span of ${formatTime(slice.span.end - slice.span.start)}`);
  else if (data.durationNanos > 0 && !data.isComparison) parts.push(`recorded over ${formatTime(data.durationNanos)}`);
  byId('summary').textContent = parts.join(' · ');
  byId('meaning').textContent = slice.value.meaning && `${name}: ${meaningOf(slice.value)}` +
    (isCalls(slice) && slice.isOwn ? ', with the library calls that it led to' : '');
  const spanNotes = ignoresSpan ? [`The value ${name} is that of the whole run: only time and lock waits have a span.`] : [];
  setChildren(byId('notes'), [...spanNotes, ...data.notes, ...slice.notes].map((note) => html('li', {}, note)));
  byId('matches').textContent = matches &&
    `${counted(slice.shown.filter((fn) => matches[fn]).length, 'function')}: ` +
    formatWithShare(slice, slice.valueUnder(matches));
});

/** @param {Scene} scene */
function showControls({slice, matches}) {
  const wantsDark = state.theme ? state.theme === 'dark' : prefersDark.matches;
  document.documentElement.dataset.theme = wantsDark ? 'dark' : 'light';
  byId('details').style.width = Number(state.panel) > 0 ? `${Number(state.panel)}px` : '';
  listThreads(slice.value, slice.isOwn);
  valueSwitch.value = slice.value.name;
  threadSwitch.value = data.threads[slice.thread] ?? '';
  byId('own').setAttribute('aria-pressed', String(slice.isOwn));
  const span = parseSpan(state.span);
  byId('span').hidden = !span;
  byId('span').textContent = span ? `${formatSpan(span)} ✕` : '';
  if (searchBox.value !== state.search) searchBox.value = state.search;
  showTotals(slice, matches);
}

function render({revealsSelection = false} = {}) {
  const scene = currentScene(), view = currentView();
  const focused = document.activeElement, wasHidden = byId(view).hidden;
  showControls(scene);
  for (const name of PANELS.keys()) {
    byId(`tab-${name}`).setAttribute('aria-selected', String(name === view));
    byId(name).hidden = name !== view;
    document.getElementById(`${name}-tools`)?.toggleAttribute('hidden', name !== view);
  }
  byId('matches').style.visibility = view === 'timeline' ? 'hidden' : '';  // It counts bars instead.
  byId('tooltip').hidden = true;
  showNotice();
  setLegend({});
  showDetails(scene.slice, scene.selected, view === 'flame' && hasSizes ? state.frame || state.zoom : '');
  PANELS.get(view)?.show(scene, revealsSelection || wasHidden);
  // The focus would fall to the page with an element that has gone.
  const isGone = (/** @type {Element} */ element) =>
    !element.isConnected || element.closest('[hidden], :disabled') !== null;
  const now = document.activeElement;
  if (focused && isGone(focused) && (now === focused || now === document.body)) focusView();
}

const focusView = () => byId(currentView()).focus({preventScroll: true});

/** @param {string} view */
function openView(view) {
  update({view});
  focusView();
}

/** @param {HTMLSelectElement} list */
function chooseNext(list) {
  list.selectedIndex = (list.selectedIndex + 1) % list.length;
  list.dispatchEvent(new Event('change'));
}

function selectLargestMatch() {
  const {slice, matches} = currentScene();
  const found = slice.shown.filter((fn) => matches?.[fn]);
  const exact = found.find((fn) => data.functions[fn].name === state.search.trim());
  const {visitMatch} = PANELS.get(currentView()) ?? {};
  if (visitMatch) visitMatch();
  else if (found.length > 0) select(exact ?? slice.largest(found, slice.cum)[0]);
  focusView();
}

const toggleTheme = () => update({theme: isDark() ? 'light' : 'dark'}, 'tweak');
const toggleOwn = () => data.hasOwn && update({own: state.own === '1' ? '0' : '1'});

/** @param {number} width */
const resizePanel = (width) => update({panel: String(Math.round(Math.max(1, width)))}, 'tweak');

/** @type {Record<string, () => void>} */
const KEYS = {
  '/': () => searchBox.select(),
  '?': () => help.showModal(),
  'd': toggleTheme,
  'o': toggleOwn,
  't': () => chooseNext(threadSwitch),
  'v': () => chooseNext(valueSwitch),
  'Escape'() {
    const isZoomed = currentView() === 'timeline' ? state.window + state.fn !== '' : state.zoom !== '';
    if (state.search || document.activeElement === searchBox) update({search: ''});
    else if (!isZoomed) update({span: ''});
    else update(currentView() === 'timeline' ? {window: '', fn: ''} : {zoom: ''});
    focusView();
  },
  ...Object.fromEntries([...PANELS.keys()].map((view, i) => [i + 1, () => openView(view)])),
};

/**
 * Returns whether the page took the key.
 * @param {KeyboardEvent} event
 */
function press({key, target, ctrlKey, metaKey, altKey}) {
  if (ctrlKey || metaKey || altKey || help.open || !(target instanceof Element)) return false;
  if (target === searchBox && key !== 'Escape') {
    if (key === 'Enter') selectLargestMatch();
    return key === 'Enter';
  }
  if (target instanceof HTMLSelectElement) return false;  // It has type-ahead.
  if (target instanceof HTMLButtonElement && key === 'Enter') return false;
  if (target.id === 'splitter' && (key === 'ArrowLeft' || key === 'ArrowRight')) {
    resizePanel(byId('details').offsetWidth + (key === 'ArrowLeft' ? 40 : -40));
    return true;
  }
  // These scroll by themselves.
  if (key.length > 1 && key !== 'Escape' && target.closest('#details, #notes')) return false;
  KEYS[key]?.();
  return key in KEYS || (PANELS.get(currentView())?.press?.(key, currentScene()) ?? false);
}

byId('title').textContent = data.title;
document.title = `${data.title} – tallyprof`;
setChildren(valueSwitch, data.values.map((value) =>
  html('option', {value: value.name, title: meaningOf(value)}, value.name)));
byId('own').hidden = !data.hasOwn;
for (const view of ['heap', 'timeline']) byId(`tab-${view}`).hidden = !PANELS.has(view);

for (const view of PANELS.keys()) byId(`tab-${view}`).addEventListener('click', () => openView(view));
valueSwitch.addEventListener('change', () => update({value: valueSwitch.value}));
threadSwitch.addEventListener('change', () => update({thread: threadSwitch.value}));
searchBox.addEventListener('input', () => update({search: searchBox.value}, 'typing'));
byId('own').addEventListener('click', toggleOwn);
byId('span').addEventListener('click', () => update({span: ''}));
byId('theme').addEventListener('click', toggleTheme);
byId('show-help').addEventListener('click', () => help.showModal());
fill(byId('splitter'), {
  pointerdown: (event) => byId('splitter').setPointerCapture(/** @type {PointerEvent} */ (event).pointerId),
  pointermove(event) {
    const {pointerId, clientX} = /** @type {PointerEvent} */ (event);
    if (byId('splitter').hasPointerCapture(pointerId)) byId('details').style.width = `${innerWidth - clientX}px`;
  },
  lostpointercapture: () => resizePanel(byId('details').offsetWidth),
}, []);
prefersDark.addEventListener('change', () => render());
addEventListener('resize', () => render());
addEventListener('keydown', (event) => press(event) && event.preventDefault());
addEventListener('popstate', followHistory);
history.replaceState(VISITED, '');
render({revealsSelection: true});
