// All that the user has chosen. It lives in the URL's fragment, so that a link, a reload and the
// back button restore it. Whatever a fragment holds, the page shows something sensible.
'use strict';

const DEFAULTS = {
  view: 'flame',
  value: data.values[data.firstValue].name,
  thread: '',
  own: data.startsOwn ? '1' : '0',
  fn: '',
  search: '',
  zoom: '',  // The functions from the root to the frame, by number, joined by dots.
  frame: '',  // In the same form, the frame of `fn` that was chosen, if not the one of the zoom.
  line: '',  // In the source of `fn`, the call that was followed.
  inverted: '',
  sort: data.firstSort,  // A column; after a minus sign, the other way round.
  near: '',
  scale: '',  // Of the call graph: a factor, or `fit`.
  at: '',  // The point of the call graph that is in the middle, as x_y.
  moment: '',  // Of the heap over time, a snapshot's number, if not the peak's.
  window: '',  // The part of the timeline that is on the screen, as start_end in nanoseconds.
  span: '',  // In the same form, the part that the other tabs are filtered by.
  bar: '',  // The timeline's bar of `fn` that was chosen, as lane.position.
  among: '',  // `all` if that was reached by stepping through every function's unusual calls.
  lanes: '',  // Those that the user has folded or opened, joined by dots.
  theme: '',
  panel: '',  // The side panel's width in pixels.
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
 * The back button undoes a step, and passes over a tweak. A run of one of the others is one step.
 * @typedef {'step' | 'tweak' | 'typing' | 'moving' | 'scaling'} Gesture
 */
/** @type {Gesture} */
let lastGesture = 'step';

// Marks the entries of the history that this page has shown, unlike a link that was just entered.
const VISITED = 'visited';

/** @param {boolean} isStep */
function writeUrl(isStep) {
  const chosen = STATE_KEYS.filter((key) => state[key] !== DEFAULTS[key]);
  const url = `#${new URLSearchParams(chosen.map((key) => [key, state[key]]))}`;
  history[isStep ? 'pushState' : 'replaceState'](VISITED, '', url);
}

/**
 * Changes the state without drawing, for what is on the screen already.
 * @type {(change: Partial<State>, gesture: Gesture) => void}
 */
function record(change, gesture) {
  const before = state;
  state = {...state, ...change};
  if (STATE_KEYS.every((key) => state[key] === before[key])) return;
  writeUrl(gesture === 'step' || (gesture !== 'tweak' && gesture !== lastGesture));
  if (gesture !== 'tweak') lastGesture = gesture;
}

let urlTimer = 0;

/**
 * For a tweak that may come with every frame: browsers limit how often the URL may change.
 * @param {Partial<State>} change
 */
function recordSoon(change) {
  state = {...state, ...change};
  clearTimeout(urlTimer);
  urlTimer = setTimeout(() => writeUrl(false), 100);
}

/**
 * @param {Partial<State>} change
 * @param {Gesture} gesture
 */
function update(change, gesture = 'step') {
  const movesGraph = ['value', 'thread', 'own', 'fn', 'near', 'span'].some((key) => key in change);
  record({...(movesGraph && {at: ''}), ...('fn' in change && {frame: '', line: '', bar: '', among: ''}), ...change}, gesture);
  render({revealsSelection: 'fn' in change});
}

/** @type {(fn: number, gesture?: Gesture) => void} */
const select = (fn, gesture) => update({fn: data.functions[fn].name}, gesture);

/** Follows the back and forward buttons, which leave the looks of the page as they are. */
function followHistory() {
  const {theme, panel} = state;
  state = {...stateFromUrl(), ...(history.state === VISITED && {theme, panel})};
  lastGesture = 'step';
  writeUrl(false);
  render({revealsSelection: true});
}

/**
 * What the state means for the profile.
 * @typedef {object} Scene
 * @property {Slice} slice
 * @property {number | undefined} selected Undefined only if there is no function.
 * @property {boolean} isChosen Whether the user selected it, and not the page.
 * @property {Uint8Array | null} matches By function; null without a search.
 */

/**
 * One of the tabs.
 * @typedef {object} Panel
 * @property {(scene: Scene, revealsSelection: boolean) => void} show
 * @property {(key: string, scene: Scene) => boolean} [press] Returns whether it took the key.
 * @property {() => void} [visitMatch] In place of selecting the largest match.
 */
