// Doing work again only when what it depends on has changed.

/** Gives a test of whether its arguments differ from those of the call before. */
export function changeDetector() {
  /** @type {unknown[] | undefined} */
  let last;
  return (/** @type {unknown[]} */ ...values) => {
    const changed = !last || values.some((value, i) => value !== last?.[i]);
    last = values;
    return changed;
  };
}

/**
 * The same function, which gives its last result for as long as its arguments stay the same.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} work
 * @returns {(...values: Arguments) => Result}
 */
export function memo(work) {
  const changed = changeDetector();
  /** @type {Result} */
  let result;
  return (...values) => (changed(...values) ? (result = work(...values)) : result);
}
