// Threads under their processes, and those under their parents.

/**
 * @import { Recording } from "./recording.js"
 * @typedef {{thread: number, parent: ThreadNode | null, children: ThreadNode[]}} ThreadNode
 */

/**
 * A thread whose parent is not listed goes under the nearest ancestor that is.
 * @param {Recording} recording
 * @param {(thread: number) => unknown} isListed
 */
export function threadTree({ threads }, isListed) {
  const byTid = new Map(threads.map(({ tid }, thread) => [tid, thread]));
  /** @type {Map<number, ThreadNode>} */
  const nodes = new Map();
  for (const thread of threads.keys())
    if (isListed(thread)) nodes.set(thread, { thread, parent: null, children: [] });
  /** @type {ThreadNode[]} */
  const roots = [];
  const parentOf = (/** @type {number} */ thread) =>
    threads[thread].parent ? byTid.get(threads[thread].parent) : undefined;
  for (const node of nodes.values()) {
    let above = parentOf(node.thread);
    while (above !== undefined && !nodes.has(above)) above = parentOf(above);
    node.parent = nodes.get(above ?? -1) ?? null;
    (node.parent?.children ?? roots).push(node);
  }
  return { roots, nodes };
}

/** From the top down to it. @param {ThreadNode} node */
export function ancestryOf(node) {
  const nodes = [node];
  while (nodes[0].parent) nodes.unshift(nodes[0].parent);
  return nodes;
}
