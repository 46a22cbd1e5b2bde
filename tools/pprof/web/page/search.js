// Which functions a search finds.
'use strict';

// In a pattern, the name of an operator still stands for itself. `operator.*` is no such name.
const OPERATOR_NAMES = /operator ?(?:\(\)|(?:new|delete)? ?\[\]|\|\|?(?![\w^(])|\+\+?|->\*|[*^])/gi;

/**
 * Marks the functions that have the text, in any case. Only if none has it is it a pattern.
 * @param {string} text
 */
function findFunctions(text) {
  const lower = text.toLowerCase();
  const holds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
  const fits = patternOf(text);
  // A plain word is in the signature of all that takes or holds a type of that name.
  const isWord = /^[\w:~]+$/.test(text);
  /** @type {((fn: FunctionData) => boolean)[]} */
  const ways = [
    ({name, fullName}) => holds(name) || (!isWord && holds(fullName)),
    ({name}) => fits(name),
    ({fullName}) => fits(fullName),
  ];
  const has = ways.find((way) => data.functions.some(way)) ?? ways[0];
  return Uint8Array.from(data.functions, (fn) => Number(has(fn)));
}

/** @type {(text: string) => (name: string) => boolean} */
function patternOf(text) {
  try {
    const pattern = new RegExp(text.replace(OPERATOR_NAMES, (name) => name.replace(/[^\w ]/g, '\\$&')), 'i');
    return (name) => name !== '' && pattern.test(name);
  } catch {
    return () => false;  // Such as `f(`, which is sought only as it stands.
  }
}
