// A call tree that is expanded only where someone looks.

/**
 * @import { Recording } from "./recording.js"
 * @import { Profile } from "./profile.js"
 */

export const NO_FRAME = -1;

export class Branch {
  count = 0;
  weight = 0;
  /** As in a report, a function has the Self of what was inlined into it. */
  selfWeight = 0;
  /** In the profile that this one is compared with. */
  otherCount = 0;
  otherWeight = 0;
  hasChildren = false;
  /**
   * Pairs of a path and the place of this branch's frame in it, for the paths that go on.
   * @type {number[]}
   */
  strands = [];
  /** @type {Branch[] | undefined} */
  #children;

  /**
   * @param {{recording: Recording, profile: Profile, step: number}} tree `step` is 1 towards
   *   callees, -1 towards callers
   * @param {Branch | null} parent
   * @param {number} frame
   */
  constructor(tree, parent, frame) {
    this.tree = tree;
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** @param {number} path @param {number} place */
  add(path, place) {
    const { recording, profile, step } = this.tree;
    const { starts, frames, own } = recording.paths;
    this.count += profile.counts[path];
    this.weight += profile.weights[path];
    if (profile.other) {
      this.otherCount += profile.other.counts[path];
      this.otherWeight += profile.other.weights[path];
    }
    if (own[path] === this.frame) {
      let inner = place + 1;
      while (inner < starts[path + 1] && frames[inner] !== this.frame) inner++;
      if (inner >= starts[path + 1]) this.selfWeight += profile.weights[path];
    }
    if (place + step >= starts[path] && place + step < starts[path + 1]) {
      this.strands.push(path, place);
      this.hasChildren = true;
    }
  }

  /**
   * The heaviest first.
   * @returns {Branch[]}
   */
  get children() {
    if (this.#children) return this.#children;
    const { frames } = this.tree.recording.paths;
    /** @type {Map<number, Branch>} */
    const found = new Map();
    /** @type {Branch | undefined} */
    let child;
    for (let i = 0; i < this.strands.length; i += 2) {
      const place = this.strands[i + 1] + this.tree.step;
      if (child?.frame !== frames[place]) child = found.get(frames[place]);
      if (!child) found.set(frames[place], (child = new Branch(this.tree, this, frames[place])));
      child.add(this.strands[i], place);
    }
    this.strands = [];
    return (this.#children = [...found.values()].sort(
      (a, b) => b.weight - a.weight || a.frame - b.frame,
    ));
  }

  /** The branches that lead from the root to here. */
  get lineage() {
    const branches = [];
    for (let branch = /** @type {Branch} */ (this); branch.parent; branch = branch.parent)
      branches.push(branch);
    return branches.reverse();
  }

  get trail() {
    return this.lineage.map(({ frame }) => frame);
  }

  /** Whether a path goes through here. */
  get holds() {
    const { trail } = this;
    const { recording, step } = this.tree;
    const { starts, frames } = recording.paths;
    return (/** @type {number} */ path) => {
      const first = step > 0 ? starts[path] : starts[path + 1] - 1;
      const isLongEnough = trail.length <= starts[path + 1] - starts[path];
      return isLongEnough && trail.every((frame, i) => frames[first + i * step] === frame);
    };
  }

  /**
   * Goes down a trail as far as it exists.
   * @param {number[]} trail
   */
  follow(trail) {
    let branch = /** @type {Branch} */ (this);
    for (const frame of trail) {
      const child = branch.children.find((each) => each.frame === frame);
      if (!child) break;
      branch = child;
    }
    return branch;
  }
}

/**
 * All paths, from their roots or from their leaves.
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {boolean} inverted
 */
export function wholeTree(recording, profile, inverted) {
  const { starts } = recording.paths;
  const root = new Branch({ recording, profile, step: inverted ? -1 : 1 }, null, NO_FRAME);
  for (const path of profile.paths) root.add(path, inverted ? starts[path + 1] : starts[path] - 1);
  return root;
}

/**
 * A recursive function's callers start at its innermost call and its callees at its outermost, so
 * that each path counts once and nothing of it is left out.
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {number} frame
 * @param {boolean} callers
 */
export function functionTree(recording, profile, frame, callers) {
  const { starts, frames, own } = recording.paths;
  const root = new Branch({ recording, profile, step: callers ? -1 : 1 }, null, frame);
  for (const path of profile.paths) {
    const [first, last] = [starts[path], starts[path + 1] - 1];
    let place = callers ? last : first;
    while (place >= first && place <= last && frames[place] !== frame) place += root.tree.step;
    if (place >= first && place <= last) root.add(path, place);
    else if (own[path] === frame) root.add(path, last + 1);
  }
  return root;
}
