// The tree behind the flame graph. A box finds its children only when it is wide enough to show
// them, so the cost follows what is on the screen and not the number of distinct paths.
'use strict';

class Box {
  /**
   * @param {Box | null} parent
   * @param {number} fn
   */
  constructor(parent, fn) {
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    // Its rows are order[begin] up to order[end].
    this.begin = 0;
    this.end = 0;
    this.value = 0;
    this.base = 0;
    // In a comparison, both profiles' values together, so that what vanished has a box too.
    this.weight = 0;
    // Known once the children are.
    this.flat = 0;
    this.baseFlat = 0;
    /** @type {Box[] | undefined} */
    this.children = undefined;
  }

  /** The boxes from below the root down to this one. */
  path() {
    const boxes = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** Its name in a link. */
  get key() {
    return this.path().map(({fn}) => fn).join('.');
  }
}

class FlameTree {
  /**
   * @param {Rows} rows
   * @param {boolean} isInverted
   */
  constructor(rows, isInverted) {
    this.rows = rows;
    this.isInverted = isInverted;
    this.order = new Int32Array(rows.length).map((_, row) => row)
      // The hooks' time belongs to no function, and would squeeze them all into a corner.
      .filter((row) => this.functionAt(row, 0) !== overheadRow);
    /** @type {(Box | undefined)[]} */
    this.childByFunction = new Array(data.functions.length).fill(undefined);
    this.root = new Box(null, ROOT);
    for (const row of this.order) this.add(this.root, row);
  }

  /** @type {(box: Box, row: number) => void} */
  add(box, row) {
    box.end++;
    box.value += this.rows.value[row];
    box.base += this.rows.base[row];
    box.weight += this.weightOf(row);
  }

  /** @param {number} row */
  weightOf(row) {
    const value = this.rows.value[row], base = this.rows.base[row];
    return Math.abs(value + base) + Math.abs(base);
  }

  /**
   * The function of a row below a box of that depth; ROOT if the stack ends there.
   * @type {(row: number, depth: number) => number}
   */
  functionAt(row, depth) {
    const begin = this.rows.begin[row], end = this.rows.end[row];
    if (depth >= end - begin) return ROOT;
    return this.rows.fn[this.isInverted ? end - 1 - depth : begin + depth];
  }

  /**
   * Widest first. It sorts the box's rows by child, so that each child's are a range too.
   * @param {Box} box
   */
  children(box) {
    if (box.children) return box.children;
    const rows = this.order.slice(box.begin, box.end);
    const functions = rows.map((row) => this.functionAt(row, box.depth));
    const own = new Box(box, ROOT);
    const byFunction = this.childByFunction;
    const children = [];
    for (let i = 0; i < rows.length; i++) {
      const fn = functions[i];
      let child = fn === ROOT ? own : byFunction[fn];
      if (!child) children.push(child = byFunction[fn] = new Box(box, fn));
      this.add(child, rows[i]);
    }
    children.sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    let at = box.begin;
    for (const child of [...children, own]) {
      child.begin = at;
      at += child.end;
      child.end = child.begin;
    }
    for (let i = 0; i < rows.length; i++) {
      this.order[(functions[i] === ROOT ? own : byFunction[functions[i]] ?? own).end++] = rows[i];
    }
    for (const child of children) byFunction[child.fn] = undefined;
    box.flat = own.value;
    box.baseFlat = own.base;
    return (box.children = children);
  }

  /**
   * The deepest box on a path of functions.
   * @param {number[]} functions
   */
  find(functions) {
    let box = this.root;
    for (const fn of functions) {
      const child = this.children(box).find((each) => each.fn === fn);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * A box of the last of these functions, on a path that has the most of the others: the widest
   * if there are several. None if the function is in no stack.
   * @param {number[]} functions
   */
  nearest(functions) {
    const exact = this.find(functions);
    if (exact.depth === functions.length) return exact;
    const target = functions[functions.length - 1], wanted = new Set(functions);
    /** @type {Map<string, {likeness: number, weight: number}>} */
    const paths = new Map();
    for (const row of this.order) {
      let length = 0;
      while (this.functionAt(row, length) !== ROOT && this.functionAt(row, length) !== target) length++;
      if (this.functionAt(row, length) === ROOT) continue;
      const path = Array.from({length: length + 1}, (_, depth) => this.functionAt(row, depth));
      const key = path.join('.');
      const entry = paths.get(key) ?? {likeness: new Set(path.filter((fn) => wanted.has(fn))).size, weight: 0};
      entry.weight += this.weightOf(row);
      paths.set(key, entry);
    }
    const [best] = [...paths].sort(([, a], [, b]) => b.likeness - a.likeness || b.weight - a.weight);
    return best ? this.find(parsePath(best[0])) : undefined;
  }
}

/** @param {string} text As Box.key. */
const parsePath = (text) => (text ? text.split('.').map(Number) : []);
