// How figures are written.
'use strict';

/** @type {Record<string, [string, number][]>} */
const UNITS = {
  time: [['ns', 1], ['µs', 1e3], ['ms', 1e6], ['s', 1e9]],
  bytes: [['B', 1], ['kB', 2 ** 10], ['MB', 2 ** 20], ['GB', 2 ** 30], ['TB', 2 ** 40]],
};
// With fewer, the standard error of a time is above 30%.
const RELIABLE_SAMPLES = 10;
const NO_FIGURE = '–';

const countFormat = new Intl.NumberFormat('en-US', {maximumFractionDigits: 2});
/** @param {number} count */
const formatCount = (count) => countFormat.format(count);

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} value */
const plus = (value) => (data.isComparison && value > 0 ? '+' : '');

/**
 * Three significant digits, in the unit that is asked for or else the largest that fits.
 * @param {number} amount
 * @param {string} kind
 */
function formatAmount(amount, kind, wantedUnit = '') {
  if (amount === 0) return '0';
  const units = UNITS[kind];
  const [symbol, size] =
    units.find(([name]) => name.replace('µ', 'u').toLowerCase() === wantedUnit) ??
    units.filter(([, limit]) => Math.abs(amount) * 1.0005 >= limit).at(-1) ?? units[0];
  const number = amount / size;
  return `${Math.abs(number) >= 100 ? formatCount(Math.round(number)) : Number(number.toPrecision(3))} ${symbol}`;
}

/** @param {number} nanoseconds */
const formatTime = (nanoseconds) => formatAmount(nanoseconds, 'time');

/** @type {(slice: Slice, value: number) => string} */
function formatMagnitude({value: {kind, scale}}, value) {
  const amount = value * scale / data.divisor;
  return kind === 'count' ? formatCount(amount) : formatAmount(amount, kind, data.unit);
}

/**
 * In a comparison a value is a change, and has its sign.
 * @type {(slice: Slice, value: number) => string}
 */
const formatValue = (slice, value) => plus(value) + formatMagnitude(slice, value);

/** @type {(slice: Slice, value: number) => string} */
const formatShare = (slice, value) =>
  (slice.whole === 0 ? NO_FIGURE : `${plus(value)}${(100 * value / slice.whole).toFixed(1)}%`);

/** @type {(slice: Slice, value: number) => string} */
const formatWithShare = (slice, value) =>
  `${formatValue(slice, value)} (${formatShare(slice, value)})`;

/** @type {(calls: number | null, otherwise?: string) => string} */
const formatCalls = (calls, otherwise = NO_FIGURE) =>
  (calls === null ? otherwise : plus(calls) + formatCount(calls));

/**
 * In a comparison `calls` is the change, which alone would read "0 calls" where nothing changed.
 * @type {(calls: number, base: number) => string}
 */
function callsPhrase(calls, base) {
  if (!data.isComparison) return counted(calls, 'call');
  if (calls === 0) return `${counted(base, 'call')}, unchanged`;
  return `${formatCount(base)} → ${counted(base + calls, 'call')}`;
}

/**
 * What the value calls holds, where that may not be just a function's own calls.
 * @param {Slice} slice
 */
function callsTitle(slice) {
  if (slice.isOwn) return 'With library calls';
  return data.movesCalls ? 'Calls as filtered' : 'Calls';
}
const isPlainCalls = (/** @type {Slice} */ slice) => isCalls(slice) && callsTitle(slice) === 'Calls';

/** @type {(slice: Slice, change: number, base: number) => string} */
const formatBeforeAndAfter = (slice, change, base) =>
  `${formatMagnitude(slice, base)} before, ${formatMagnitude(slice, base + change)} after`;

/**
 * Begins with ~ if it rests on few samples.
 * @type {(slice: Slice, value: number, calls: number | null) => string}
 */
function formatTimePerCall({value: {nanosPerUnit, nanosPerSample}}, value, calls) {
  if (calls === null || calls <= 0 || value < 0) return NO_FIGURE;
  const nanoseconds = value * nanosPerUnit;
  const isRough = nanoseconds < (RELIABLE_SAMPLES - 0.5) * nanosPerSample;
  return (isRough ? '~' : '') + formatTime(nanoseconds / calls);
}

/** @param {string} path */
const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {{file: number, line: number}} place */
const formatPlace = ({file, line}) =>
  baseName(data.files[file].path) + (file !== 0 && line !== 0 ? `:${line}` : '');
