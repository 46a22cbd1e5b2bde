// All that the user has chosen. It lives in the URL's fragment, so that a link, a reload and the
// back button restore it. Whatever a fragment holds, the page shows something sensible.
'use strict';

const DEFAULTS = {
  view: 'flame',
  value: data.values[data.firstValue].name,
  thread: '',
  fn: '',
  search: '',
  zoom: '',  // The functions from the root to the frame, by number, joined by dots.
  inverted: '',
  sort: data.firstSort,  // A column; after a minus sign, the other way round.
  near: '',
  theme: '',
};
/** @typedef {typeof DEFAULTS} State */
const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));

function stateFromUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const result = {...DEFAULTS};
  for (const key of STATE_KEYS) result[key] = given.get(key) ?? DEFAULTS[key];
  return result;
}

let state = stateFromUrl();

/**
 * @param {Partial<State>} change
 * @param {'step' | 'tweak'} kind The back button undoes a step, and passes over a tweak.
 */
function update(change, kind = 'step') {
  const before = state;
  state = {...state, ...change};
  if (STATE_KEYS.some((key) => state[key] !== before[key])) {
    const chosen = STATE_KEYS.filter((key) => state[key] !== DEFAULTS[key]);
    const url = `#${new URLSearchParams(chosen.map((key) => [key, state[key]]))}`;
    if (kind === 'step') history.pushState(null, '', url);
    else history.replaceState(null, '', url);
  }
  render();
}

/** @type {(fn: number, kind?: 'step' | 'tweak') => void} */
const select = (fn, kind) => update({fn: data.functions[fn].name}, kind);

/**
 * Makes a function that computes anew only when its arguments change.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...args: Arguments) => Result} compute
 * @returns {(...args: Arguments) => Result}
 */
function remember(compute) {
  /** @type {{args: Arguments, result: Result} | undefined} */
  let last;
  return (...args) => {
    if (!last?.args.every((each, i) => each === args[i])) last = {args, result: compute(...args)};
    return last.result;
  };
}

/**
 * What the state means for the profile.
 * @typedef {object} Scene
 * @property {Slice} slice
 * @property {number | undefined} selected Undefined only if there is no function.
 * @property {Uint8Array | null} matches By function; null without a search.
 */

/**
 * One of the tabs.
 * @typedef {object} Panel
 * @property {(scene: Scene) => void} show
 * @property {(key: string, scene: Scene) => boolean} [press] Returns whether it took the key.
 */

/** @type {(text: string) => void} */
function setStatus(text) {
  byId('status').textContent = byId('status').title = text;
}
