// How a function's name is shown where room is short. What goes first is its namespaces, then its
// class, and its method last.
'use strict';

// The brackets in an operator's name open nothing, and a conversion's type is no scope.
const NAME_TOKENS = /\boperator(?:\(\)|<=>|<<=?|>>=?|->|[<>]| (?=\w)[^(]*)|->|::|[<({>)}]/g;

/**
 * Where each scope of a C++ name ends: after every `::` that is in no bracket.
 * @param {string} name
 */
function scopeEnds(name) {
  const ends = [];
  let depth = 0;
  for (const {0: token, index = 0} of name.matchAll(NAME_TOKENS)) {
    if (token.length === 1) depth += '<({'.includes(token) ? 1 : -1;
    else if (token === '::' && depth === 0) ends.push(index + 2);
  }
  return ends;
}

/** @param {string} name */
function splitName(name) {
  const ends = scopeEnds(name), classAt = ends.at(-2) ?? 0, methodAt = ends.at(-1) ?? 0;
  return {outer: name.slice(0, classAt), owner: name.slice(classAt, methodAt), method: name.slice(methodAt)};
}

/** For each class and method, how many functions have them, in whatever namespace. */
const namesakeCounts = remember(() => {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const {name} of data.functions) {
    const {owner, method} = splitName(name);
    counts.set(owner + method, (counts.get(owner + method) ?? 0) + 1);
  }
  return counts;
});

/**
 * Text that may wrap between the parts of a name. Past a length that no compiler's name for a
 * readable function has, it loses its middle.
 * @param {string} text
 */
function wrappable(text) {
  const LONGEST = 240;
  const kept = text.length > LONGEST ? `${text.slice(0, LONGEST / 2)}…${text.slice(-LONGEST / 2)}` : text;
  const marked = kept.replace(/::|[<(](?![>)<])/g, '$&\n')
    .replace(/\w{28,}/g, (word) => word.replace(/[^_]_+/g, '$&\n'));
  return marked.split('\n').filter(Boolean).flatMap((part) => [part, html('wbr')]);
}

/**
 * A name that wraps and is never cut, but for long namespaces that tell it from no other function.
 * @param {string} name
 */
function nameParts(name) {
  const SHORT_SCOPE = 14;
  const {outer, owner, method} = splitName(name);
  const isCut = outer.length > SHORT_SCOPE && namesakeCounts().get(owner + method) === 1;
  return [outer !== '' && html('span', {class: isCut ? 'muted cut' : 'muted'}, isCut ? outer : wrappable(outer)),
          html('span', {}, wrappable(owner), wrappable(method))];
}

/**
 * For one line that may be too short: the scopes shrink before the method does.
 * @param {string} name
 */
function briefName(name) {
  const {outer, owner, method} = splitName(name);
  return [outer, owner, method].map((part) => html('span', {}, part));
}

/**
 * As much of a text's beginning as fits.
 * @type {(context: CanvasRenderingContext2D, text: string, width: number) => string}
 */
function fitText(context, text, width) {
  const whole = context.measureText(text).width;
  if (whole <= width) return text;
  let length = Math.floor(text.length * width / whole);
  while (length > 1 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
  return length > 1 ? `${text.slice(0, length)}…` : '';
}

/**
 * As much of a name as fits: it loses its outer scopes first, and then its end.
 * @type {(context: CanvasRenderingContext2D, name: string, width: number) => string}
 */
function fitName(context, name, width) {
  const endings = [0, ...scopeEnds(name)].map((at) => name.slice(at));
  return endings.find((text) => context.measureText(text).width <= width) ??
    fitText(context, endings[endings.length - 1], width);
}

/**
 * Breaks a text after the last bracket or comma that fits.
 * @type {(context: CanvasRenderingContext2D, text: string, width: number) => string[]}
 */
function fitTwoLines(context, text, width) {
  const fitting = fitText(context, text, width);
  if (fitting === text) return text === '' ? [] : [text];
  const end = /^.*[<(,](?![>)])/.exec(fitting)?.[0].length ?? fitting.length - 1;
  return [text.slice(0, end), fitText(context, text.slice(end).trim(), width)];
}
