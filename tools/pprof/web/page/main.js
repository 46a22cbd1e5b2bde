// Ties the controls and the keys to the state, and draws what the state asks for.
'use strict';

const PANELS = new Map([
  ['flame', flamePanel], ['table', tablePanel], ['graph', graphPanel], ['source', sourcePanel],
]);
const valueSwitch = /** @type {HTMLSelectElement} */ (byId('value'));
const threadSwitch = /** @type {HTMLSelectElement} */ (byId('thread'));
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const help = /** @type {HTMLDialogElement} */ (byId('help'));
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

const sliceOf = remember((/** @type {ValueData} */ value, /** @type {number} */ thread) =>
  new Slice(value, thread));
const matchesOf = remember((/** @type {string} */ text) => (text ? findFunctions(text) : null));
const hottestOf = remember((/** @type {Slice} */ slice) => {
  const functions = slice.shown.filter((fn) => !data.functions[fn].name.startsWith('['));
  return slice.largest(functions, slice.flat).at(0) ?? slice.shown.at(0);
});

const currentView = () => (PANELS.has(state.view) ? state.view : DEFAULTS.view);

/** @returns {Scene} */
function currentScene() {
  const value = data.values.find(({name}) => name === state.value) ?? data.values[data.firstValue];
  const slice = sliceOf(value, state.thread ? data.threads.indexOf(state.thread) : ALL_THREADS);
  return {
    slice,
    selected: functionsByName.get(state.fn) ?? hottestOf(slice),
    matches: matchesOf(state.search.trim()),
  };
}

/**
 * Threads come largest first, each with its share of the value.
 * @type {(value: ValueData) => void}
 */
const listThreads = remember((value) => {
  const sums = data.threads.map(() => 0);
  for (let at = 0; at < value.rows.length; at += 4) sums[value.rows[at + 1]] += Math.abs(value.rows[at + 2]);
  const total = sums.reduce((sum, each) => sum + each, 0) || 1;
  const named = [...data.threads.keys()].filter((thread) => data.threads[thread] !== '');
  byId('thread-label').hidden = named.length === 0;
  setChildren(threadSwitch, html('option', {value: ''}, 'all'),
    named.sort((a, b) => sums[b] - sums[a]).map((thread) => html('option',
      {value: data.threads[thread]}, `${data.threads[thread]} (${Math.round(100 * sums[thread] / total)}%)`)));
});

/** @type {(slice: Slice, matches: Uint8Array | null) => void} */
const showTotals = remember((slice, matches) => {
  const {name} = slice.value;
  const parts = [data.isComparison
    ? `${formatWithShare(slice, slice.total)} ${name} against the base`
    : `${formatValue(slice, slice.total)} ${name}`];
  if (data.hasCalls && name !== 'calls') parts.push(callsPhrase(slice.totalCalls));
  if (data.durationNanos > 0 && !data.isComparison) parts.push(`recorded over ${formatTime(data.durationNanos)}`);
  byId('summary').textContent = parts.join(' · ');
  byId('matches').textContent = matches &&
    `${counted(slice.shown.filter((fn) => matches[fn]).length, 'function')}: ` +
    formatWithShare(slice, slice.valueUnder(matches));
});

function render() {
  const scene = currentScene(), view = currentView(), {slice} = scene;
  const wantsDark = state.theme ? state.theme === 'dark' : prefersDark.matches;
  document.documentElement.dataset.theme = wantsDark ? 'dark' : 'light';
  listThreads(slice.value);
  valueSwitch.value = slice.value.name;
  threadSwitch.value = data.threads[slice.thread] ?? '';
  if (searchBox.value !== state.search) searchBox.value = state.search;
  showTotals(slice, scene.matches);
  for (const name of PANELS.keys()) {
    byId(`tab-${name}`).setAttribute('aria-selected', String(name === view));
    byId(name).hidden = name !== view;
    document.getElementById(`${name}-tools`)?.toggleAttribute('hidden', name !== view);
  }
  byId('tooltip').hidden = true;
  setChildren(byId('legend'));
  PANELS.get(view)?.show(scene);
  showDetails(slice, scene.selected);
}

/** @param {string} view */
function openView(view) {
  update({view});
  byId(view).focus();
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
  if (found.length > 0) select(exact ?? slice.largest(found, slice.cum)[0]);
  byId(currentView()).focus();
}

const toggleTheme = () => update({theme: isDark() ? 'light' : 'dark'}, 'tweak');

/** @type {Record<string, () => void>} */
const KEYS = {
  '/': () => searchBox.select(),
  '?': () => help.showModal(),
  'd': toggleTheme,
  't': () => chooseNext(threadSwitch),
  'v': () => chooseNext(valueSwitch),
  'Escape'() {
    update(state.search || document.activeElement === searchBox ? {search: ''} : {zoom: ''});
    byId(currentView()).focus();
  },
  ...Object.fromEntries([...PANELS.keys()].map((view, i) => [i + 1, () => openView(view)])),
};

/**
 * Returns whether the page took the key.
 * @param {KeyboardEvent} event
 */
function press({key, target, ctrlKey, metaKey, altKey}) {
  if (ctrlKey || metaKey || altKey || help.open) return false;
  if (target === searchBox && key !== 'Escape') {
    if (key === 'Enter') selectLargestMatch();
    return key === 'Enter';
  }
  if (target instanceof HTMLButtonElement && key === 'Enter') return false;
  if (target instanceof HTMLSelectElement && key.length > 1) return false;
  KEYS[key]?.();
  return key in KEYS || (PANELS.get(currentView())?.press?.(key, currentScene()) ?? false);
}

byId('title').textContent = data.title;
document.title = `${data.title} – tallyprof`;
setChildren(byId('notes'), data.notes.map((note) => html('li', {}, note)));
setChildren(valueSwitch, data.values.map(({name}) => html('option', {value: name}, name)));

for (const view of PANELS.keys()) byId(`tab-${view}`).addEventListener('click', () => openView(view));
valueSwitch.addEventListener('change', () => update({value: valueSwitch.value}));
threadSwitch.addEventListener('change', () => update({thread: threadSwitch.value}));
searchBox.addEventListener('input', () => update({search: searchBox.value}, 'tweak'));
byId('theme').addEventListener('click', toggleTheme);
byId('show-help').addEventListener('click', () => help.showModal());
prefersDark.addEventListener('change', render);
addEventListener('resize', render);
addEventListener('keydown', (event) => press(event) && event.preventDefault());
addEventListener('popstate', () => {
  state = stateFromUrl();
  render();
});
render();
