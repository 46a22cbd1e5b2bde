// The calls that were made along the path of a flame graph's frame. The profile's paths have only
// instrumented functions and fold recursion, so several frames may share one. They get no count.
'use strict';

class PathCalls {
  /**
   * @param {FlameTree} tree The frames, from the root.
   * @param {Slice} slice Theirs.
   * @param {Slice} paths Of the value path_calls.
   */
  constructor(tree, slice, paths) {
    this.tree = tree;
    this.slice = slice;
    this.paths = paths;
    this.pathTree = new FlameTree(paths.rows, false);
    /** @type {Map<Box, Box | undefined>} */
    this.pathOfFrame = new Map([[tree.root, this.pathTree.root]]);
    /** @type {Map<Box, Map<number, number>>} */
    this.rowCounts = new Map();
  }

  /** @param {Box} frame */
  of(frame) {
    // Paths may lack calls, or hold those of hidden functions.
    if (!frame.parent || this.paths.flat[frame.fn] !== this.slice.calls[frame.fn]) return undefined;
    const path = this.pathOf(frame);
    if (!path) return undefined;
    this.pathTree.children(path);
    return {calls: path.flat, base: path.baseFlat};
  }

  /**
   * The path that stands for the frame of a counted function, and for no other frame.
   * @param {Box} frame
   * @returns {Box | undefined}
   */
  pathOf(frame) {
    if (this.pathOfFrame.has(frame)) return this.pathOfFrame.get(frame);
    let caller = frame.parent ?? frame;
    while (caller.parent && this.slice.calls[caller.fn] === null) caller = caller.parent;
    const above = this.pathOf(caller);
    const path = above && this.pathTree.children(above).find(({fn}) => fn === frame.fn);
    const isOwn = path && !this.isReentered(path) &&
      this.rowsByCountedCallee(caller).get(frame.fn) === frame.end - frame.begin;
    this.pathOfFrame.set(frame, isOwn ? path : undefined);
    return isOwn ? path : undefined;
  }

  /**
   * Whether a caller of the path's function is on it or below it.
   * @param {Box} path
   */
  isReentered(path) {
    const {order, rows} = this.pathTree;
    const callers = new Set(this.slice.edgesInto(path.fn).map(({caller}) => caller));
    return order.subarray(path.begin, path.end).some((row) => callers.has(stacks.fn[rows.end[row] - 1]));
  }

  /**
   * How many of a frame's rows lead to each counted function first, through whatever else.
   * @param {Box} frame
   */
  rowsByCountedCallee(frame) {
    let counts = this.rowCounts.get(frame);
    if (counts) return counts;
    this.rowCounts.set(frame, counts = new Map());
    for (const row of this.tree.order.subarray(frame.begin, frame.end)) {
      let depth = frame.depth, fn = this.tree.functionAt(row, depth);
      while (fn !== ROOT && this.slice.calls[fn] === null) fn = this.tree.functionAt(row, ++depth);
      counts.set(fn, (counts.get(fn) ?? 0) + 1);
    }
    return counts;
  }
}
