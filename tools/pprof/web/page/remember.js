// Keeps the last result of a computation.
'use strict';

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
