// The flame graph, on a canvas that covers only the visible rows.
'use strict';

/** @type {Panel} */
const flamePanel = (() => {
  const ROW = 20, MARGIN = 10;
  const NARROWEST = 1.5, NARROWEST_WITH_TEXT = 26;
  const panel = byId('flame'), extent = byId('flame-extent'), tooltip = byId('tooltip');
  const canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

  /**
   * @typedef {object} Placed
   * @property {Box} box
   * @property {number} x
   * @property {number} width
   * @property {number} room For its text and the pointer. A bar has its whole row.
   */
  /**
   * The keys move from `cursor`.
   * @type {{scene: Scene, tree: FlameTree, zoomed: Box, cursor: Box | undefined, levels: Placed[][]}}
   */
  let shown;

  const pathsOf = remember((/** @type {Slice} */ slice) => slice.withValue('path_calls'));
  // Plain counts know only a function's caller, so they have no common root, and are drawn as bars.
  const hasOnlyEdges = (/** @type {Slice} */ slice) => isCalls(slice) && !pathsOf(slice);

  const treeOf = remember((/** @type {Slice} */ slice, /** @type {boolean} */ isInverted) =>
    new FlameTree(((isCalls(slice) && pathsOf(slice)) || slice).rows, isInverted));
  const pathCallsOf = remember((/** @type {FlameTree} */ tree, /** @type {Slice} */ slice) => {
    const paths = tree.isInverted || slice.value.name === 'path_calls' ? undefined : pathsOf(slice);
    return paths && new PathCalls(tree, slice, paths);
  });

  // Its width has the calls below it too, but its figure is its own, as in the table.
  const isPathOfCalls = (/** @type {Box} */ box) =>
    isCalls(shown.scene.slice) && !shown.tree.isInverted && box.parent !== null;

  /** @param {Box} box */
  function callsOnPath(box) {
    if (isPathOfCalls(box)) {
      shown.tree.children(box);
      return callsPhrase(box.flat, box.baseFlat);
    }
    const found = pathCallsOf(shown.tree, shown.scene.slice)?.of(box);
    return found && callsPhrase(found.calls, found.base);
  }

  /** @type {(tree: FlameTree, zoomed: Box, width: number, asBars: boolean) => Placed[][]} By row. */
  const layOut = remember((tree, zoomed, fullWidth, asBars) => {
    const levels = [tree.root, ...zoomed.path()].map((box) => [{box, x: 0, width: fullWidth, room: fullWidth}]);
    if (asBars) {
      return levels.concat(tree.children(zoomed).map((box, _, [widest]) =>
        [{box, x: 0, width: Math.max(NARROWEST, fullWidth * box.weight / widest.weight), room: fullWidth}]));
    }
    for (;;) {
      const level = [];
      for (let {box: parent, x} of levels[levels.length - 1]) {
        for (const box of tree.children(parent)) {
          const width = fullWidth * box.weight / zoomed.weight;
          if (!(width >= NARROWEST)) break;
          level.push({box, x, width, room: width});
          x += width;
        }
      }
      if (level.length === 0) return levels;
      levels.push(level);
    }
  });

  /** -1 if it is too narrow to draw, or outside the zoom. */
  const rowOf = (/** @type {Box} */ wanted) =>
    shown.levels.findIndex((level) => level.some(({box}) => box === wanted));

  /** @param {Box} box */
  function nameOf(box) {
    if (box.parent) return data.functions[box.fn].name;
    return box.end < shown.tree.rows.length ? 'all but instrumentation overhead' : 'all';
  }

  /** @param {Box} box */
  function colourOf(box) {
    const {matches} = shown.scene;
    if (matches?.[box.fn]) return tint(HUES.match, 0.9);
    if (data.isComparison || box.value < 0) {
      const change = Math.abs(box.value) / Math.max(Math.abs(box.base), Math.abs(box.base + box.value));
      return tint(box.value > 0 ? HUES.grew : HUES.shrank, (matches ? change / 4 : change) || 0);
    }
    if (!box.parent) return tint(0, 0);
    return functionColour(box.fn, matches ? 0.25 : 1);
  }

  /** @type {(placed: Placed, y: number) => void} */
  function drawText({box, x, room}, y) {
    const widthOf = (/** @type {string} */ text) => context.measureText(text).width;
    const value = formatValue(shown.scene.slice, box.value), calls = callsOnPath(box);
    const figures = calls === undefined ? [value] : isPathOfCalls(box) ? [calls] : [`${calls} · ${value}`, value];
    // A frame that fills its row always has a figure; in others the name comes first.
    const kept = room === extent.clientWidth ? widthOf(figures[figures.length - 1]) + 16 : 0;
    const name = fitName(context, nameOf(box), room - 9 - kept);
    const figure = figures.find((text) => widthOf(name) + widthOf(text) <= room - 24) ?? '';
    context.fillText(name, x + 4, y);
    context.fillText(figure, x + room - 6 - widthOf(figure), y);
  }

  function draw() {
    const {scene, zoomed, cursor, levels} = shown;
    const width = extent.clientWidth, height = panel.clientHeight;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${cssValue('--sans')}`;
    context.textBaseline = 'middle';
    const textColour = context.strokeStyle = cssValue('--text');
    const top = panel.scrollTop - MARGIN, end = Math.min(levels.length, Math.ceil((top + height) / ROW));
    for (let row = Math.max(0, Math.floor(top / ROW)); row < end; row++) {
      for (const placed of levels[row]) {
        const {box, x, width: full, room} = placed;
        const y = row * ROW - top, gap = full > 3 ? 1 : 0.5;
        context.globalAlpha = box.depth < zoomed.depth ? 0.45 : 1;
        context.fillStyle = colourOf(box);
        context.fillRect(x, y, full - gap, ROW - 1);
        context.globalAlpha = 1;
        if (box === cursor || (box.fn === scene.selected && room > 4)) {
          const line = context.lineWidth = box === cursor ? 2 : 1;
          context.strokeRect(x + line / 2, y + line / 2, room - gap - line, ROW - 1 - line);
        }
        context.fillStyle = textColour;
        if (room >= NARROWEST_WITH_TEXT) drawText(placed, y + ROW / 2);
      }
    }
  }

  /** @param {Box} box */
  function describe(box) {
    const {scene: {slice}, tree} = shown;
    const lines = [], including = isCalls(slice) && slice.isOwn ? ' with library calls' : '';
    if (!isPathOfCalls(box)) {
      tree.children(box);
      const hasSelf = box.parent && !tree.isInverted && box.flat !== 0;
      lines.push(formatWithShare(slice, box.value) + including + (hasSelf ? `, self ${formatValue(slice, box.flat)}` : ''));
      if (data.isComparison) lines.push(formatBeforeAndAfter(slice, box.value, box.base));
    }
    if (!box.parent) return lines;
    const calls = slice.calls[box.fn], onPath = callsOnPath(box);
    if (onPath !== undefined) lines.push(`${onPath} on this path${isPathOfCalls(box) ? including : ''}`);
    if (calls !== null) lines.push(`${callsPhrase(calls, slice.baseCalls[box.fn])} from all callers`);
    return lines;
  }

  /** @param {MouseEvent} event */
  function boxAt({offsetX, offsetY}) {
    const level = shown.levels[Math.floor((offsetY + panel.scrollTop - MARGIN) / ROW)];
    return level?.find(({x, room}) => offsetX >= x && offsetX < x + room)?.box;
  }

  /**
   * @param {Box} box
   * @param {boolean} zooms
   * @param {Gesture} [gesture]
   */
  function choose(box, zooms, gesture) {
    const fn = box.parent ? nameOf(box) : '';
    const isZoom = zooms || rowOf(box) < 0;
    update(isZoom ? {fn, zoom: box.key} : {fn, frame: box.key}, gesture);
  }

  /** @type {(box: Box, rowsBelow: number) => void} */
  function scrollTo(box, rowsBelow) {
    const y = rowOf(box) * ROW + MARGIN;
    const lowest = y + (1 + rowsBelow) * ROW - panel.clientHeight;
    if (y >= 0) panel.scrollTop = Math.min(Math.max(panel.scrollTop, lowest), Math.max(0, y - 2 * ROW - MARGIN));
  }

  canvas.addEventListener('click', (event) => {
    const box = boxAt(event);
    tooltip.hidden = true;
    if (box) choose(box, !event.shiftKey);
  });
  canvas.addEventListener('mousemove', (event) => {
    const box = boxAt(event);
    canvas.style.cursor = box ? 'pointer' : '';
    showTooltip(event, box && nameOf(box), box && describe(box));
  });
  canvas.addEventListener('mouseleave', () => (tooltip.hidden = true));
  panel.addEventListener('scroll', () => !panel.hidden && draw());
  byId('invert').addEventListener('click', () => invert());
  byId('reset-zoom').addEventListener('click', () => update({zoom: ''}));

  function invert() {
    panel.scrollTop = 0;
    update({inverted: state.inverted ? '' : '1', zoom: '', frame: ''});
  }

  /** @param {Slice} slice */
  function hint(slice) {
    if (slice.rows.length === 0) return `There is no ${slice.value.name} to show.`;
    if (hasOnlyEdges(slice)) return 'Click a function for its callers. Whole paths need CPUPROFILE_CONTEXTS=1.';
    if (isCalls(slice)) return 'A frame is as wide as its calls and all those below it. Recursion is folded.';
    return 'Click a frame to zoom; shift-click only selects it.';
  }

  /** A zoom was perhaps made in another value or thread, which has other paths. */
  const zoomOf = remember((/** @type {FlameTree} */ tree, /** @type {string} */ key) => {
    const path = parsePath(key);
    return tree.nearest(path) ?? tree.find(path);
  });

  /** @type {(slice: Slice, zoomed: Box) => void} */
  function explainZoom(slice, zoomed) {
    const wanted = parsePath(state.zoom).at(-1) ?? ROOT, name = data.functions[wanted]?.name;
    if (!name || zoomed.key === state.zoom) return;
    const where = `${slice.value.name}${state.thread ? ' in this thread' : ''}${slice.isOwn ? ' of own code' : ''}`;
    if (zoomed.fn === wanted) return showNotice(`The zoom is on the nearest path to it that has ${where}.`);
    showNotice(nameParts(name), ` has no ${where}, so the zoom is `, zoomed.parent ? 'on a caller.' : 'off.');
  }

  /**
   * The frame of the selected function: the one that was chosen, or else the widest.
   * @type {(tree: FlameTree, zoomed: Box, levels: Placed[][], fn: number, frame: string) => Box | undefined}
   */
  const cursorOf = remember((tree, zoomed, levels, fn, frame) => {
    const chosen = [tree.find(parsePath(frame)), zoomed].find((box) => box.fn === fn);
    const drawn = levels.flat().filter(({box}) => box.fn === fn).sort((a, b) => b.width - a.width);
    return chosen ?? drawn.at(0)?.box ?? tree.nearest([...parsePath(zoomed.key), fn]);
  });

  return {
    show(scene, revealsSelection) {
      const {slice, selected, isChosen} = scene;
      const tree = treeOf(slice, state.inverted !== '' || hasOnlyEdges(slice));
      const zoomed = zoomOf(tree, state.zoom), isNewZoom = zoomed !== shown?.zoomed;
      const levels = layOut(tree, zoomed, extent.clientWidth, hasOnlyEdges(slice));
      const cursor = isChosen ? cursorOf(tree, zoomed, levels, selected ?? ROOT, state.frame) : undefined;
      shown = {scene, tree, zoomed, cursor, levels};
      explainZoom(slice, zoomed);

      byId('invert').setAttribute('aria-pressed', String(tree.isInverted));
      byId('invert').toggleAttribute('disabled', hasOnlyEdges(slice));
      byId('reset-zoom').toggleAttribute('disabled', state.zoom === '');
      const current = cursor ?? (zoomed.parent && zoomed);
      if (current) {
        const lines = [...describe(current), ...(rowOf(current) < 0 ? ['Enter zooms to it'] : [])];
        setStatus(lines.join('; '), nameOf(current));
      } else {
        setStatus(hint(slice));
      }
      setLegend(data.isComparison
        ? changeLegend() : {'your code': tint(HUES.warm, 0.8), 'libraries': tint(HUES.library, 0.36)});

      extent.style.height = `${levels.length * ROW + 2 * MARGIN}px`;
      if (isNewZoom) scrollTo(zoomed, Math.floor(panel.clientHeight / ROW / 2));
      if (cursor && revealsSelection) scrollTo(cursor, 2);
      draw();
    },

    press(key, {slice}) {
      const {tree, levels, zoomed, cursor} = shown;
      const from = cursor ?? zoomed, row = rowOf(from);
      const level = levels[row]?.map(({box}) => box) ?? tree.children(from.parent ?? from);
      const isBar = hasOnlyEdges(slice) && row >= 0;
      /** @type {Record<string, Box | null | undefined>} */
      const moves = {
        ArrowUp: isBar ? levels[row - 1]?.[0].box : from.parent,
        ArrowDown: isBar || from.depth < zoomed.depth && row >= 0 ? levels[row + 1]?.[0].box : tree.children(from)[0],
        ArrowLeft: level[level.indexOf(from) - 1],
        ArrowRight: level[level.indexOf(from) + 1],
      };
      if (key === 'i') invert();
      else if (key === 'Enter') choose(from, true);
      else if (key in moves) choose(moves[key] ?? from, false, 'moving');
      else return false;
      return true;
    },
  };
})();
