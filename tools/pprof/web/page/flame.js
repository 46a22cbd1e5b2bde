// The flame graph, on a canvas that covers only the visible rows.
'use strict';

/** @type {Panel} */
const flamePanel = (() => {
  const ROW = 20, MARGIN = 10;
  const NARROWEST = 1.5, NARROWEST_WITH_TEXT = 26;
  const panel = byId('flame'), extent = byId('flame-extent'), tooltip = byId('tooltip');
  const canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

  /** @typedef {{box: Box, x: number, width: number}} Placed */
  /** @type {{scene: Scene, tree: FlameTree, zoomed: Box, levels: Placed[][]}} */
  let shown;
  /** @type {Box | undefined} The box that the keys move from. */
  let cursor;

  const treeOf = remember((/** @type {Rows} */ rows, /** @type {boolean} */ isInverted) => {
    cursor = undefined;
    return new FlameTree(rows, isInverted);
  });

  const pathsOf = remember((/** @type {number} */ thread) =>
    pathCalls && new FlameTree(new Rows(pathCalls.rows, thread), false));

  // Plain counts know only a function's caller, so their stacks have no common root.
  const hasOnlyEdges = (/** @type {Slice} */ slice) => data.hasCalls && slice.value.name === 'calls' && !pathCalls;
  const rowsOf = remember((/** @type {Slice} */ slice) =>
    (pathCalls && slice.value.name === 'calls' ? new Rows(pathCalls.rows, slice.thread) : slice.rows));

  /**
   * The calls of a box's function along its path, if the profile has them.
   * @param {Box} box
   */
  function callsOnPath(box) {
    const {scene: {slice}, tree} = shown;
    if (!pathCalls || tree.isInverted || !box.parent || slice.calls[box.fn] === null) return undefined;
    const functions = box.path().map(({fn}) => fn).filter((fn) => slice.calls[fn] !== null);
    // Recursive calls are counted with the outermost one.
    if (functions.indexOf(box.fn) < functions.length - 1) return undefined;
    return pathsOf(slice.thread)?.callsAlong(functions);
  }

  /** @type {(tree: FlameTree, zoomed: Box, width: number) => Placed[][]} By depth, left to right. */
  const layOut = remember((tree, zoomed, fullWidth) => {
    const levels = [tree.root, ...zoomed.path()].map((box) => [{box, x: 0, width: fullWidth}]);
    for (;;) {
      const level = [];
      for (let {box: parent, x} of levels[levels.length - 1]) {
        for (const box of tree.children(parent)) {
          const width = fullWidth * box.weight / zoomed.weight;
          if (!(width >= NARROWEST)) break;
          level.push({box, x, width});
          x += width;
        }
      }
      if (level.length === 0) return levels;
      levels.push(level);
    }
  });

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
      return tint(box.value > 0 ? HUES.grew : HUES.shrank, matches ? change / 4 : change || 0);
    }
    if (!box.parent || nameOf(box).startsWith('[')) return tint(0, 0);
    // A function has the same colour wherever it appears.
    const noise = (Math.imul(box.fn + 1, 0x9e3779b1) >>> 0) / 2 ** 32;
    const {path} = data.files[data.functions[box.fn].file];
    const isOwn = (path.startsWith('/') || data.functions[box.fn].isCounted) && !path.startsWith('/usr/');
    const fade = matches ? 0.25 : 1;
    return isOwn ? tint(HUES.warm - 8 + 24 * noise, 0.8 * fade)
                 : tint(HUES.library - 15 + 30 * noise, 0.36 * fade);
  }

  function draw() {
    const {scene, zoomed, levels} = shown;
    const width = extent.clientWidth, height = panel.clientHeight;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${cssValue('--sans')}`;
    context.textBaseline = 'middle';
    const textColour = context.strokeStyle = cssValue('--text');
    const top = panel.scrollTop - MARGIN;
    const visible = levels.slice(Math.max(0, Math.floor(top / ROW)), Math.ceil((top + height) / ROW));
    for (const {box, x, width: full} of visible.flat()) {
      const y = box.depth * ROW - top, inner = full - (full > 3 ? 1 : 0.5);
      context.globalAlpha = box.depth < zoomed.depth ? 0.55 : 1;
      context.fillStyle = colourOf(box);
      context.fillRect(x, y, inner, ROW - 1);
      if (box === cursor || (box.fn === scene.selected && full > 4)) {
        const line = context.lineWidth = box === cursor ? 2 : 1;
        context.strokeRect(x + line / 2, y + line / 2, inner - line, ROW - 1 - line);
      }
      if (full < NARROWEST_WITH_TEXT) continue;
      context.fillStyle = textColour;
      const name = fitName(context, nameOf(box), inner - 8);
      context.fillText(name, x + 4, y + ROW / 2);
      const value = formatValue(scene.slice, box.value), calls = callsOnPath(box);
      const room = inner - context.measureText(name).width - 24;
      const figure = (calls === undefined ? [value] : [`${callsPhrase(calls)} · ${value}`, callsPhrase(calls)])
        .find((text) => context.measureText(text).width <= room) ?? '';
      context.globalAlpha *= 0.7;
      context.fillText(figure, x + inner - 5 - context.measureText(figure).width, y + ROW / 2);
    }
  }

  /** @param {Box} box */
  function describe(box) {
    const {scene: {slice}, tree} = shown;
    const lines = [formatWithShare(slice, box.value)];
    if (data.isComparison) {
      const [before, after] = [box.base, box.base + box.value].map((v) => formatMagnitude(slice, v));
      lines.push(`${before} before, ${after} after`);
    }
    if (!box.parent) return lines;
    if (!tree.isInverted && box.flat !== 0) lines[0] += `, self ${formatValue(slice, box.flat)}`;
    const calls = slice.calls[box.fn], onPath = callsOnPath(box);
    if (onPath !== undefined) lines.push(`${callsPhrase(onPath)} on this path`);
    if (calls !== null) lines.push(`${callsPhrase(calls)} from all callers`);
    return lines;
  }

  /** @param {MouseEvent} event */
  function boxAt({offsetX, offsetY}) {
    const level = shown.levels[Math.floor((offsetY + panel.scrollTop - MARGIN) / ROW)];
    return level?.find(({x, width}) => offsetX >= x && offsetX < x + width)?.box;
  }

  /** @type {(box: Box, zooms: boolean) => void} */
  function choose(box, zooms) {
    cursor = box;
    const fn = box.parent ? nameOf(box) : state.fn;
    if (zooms) update({fn, zoom: box.path().map((each) => each.fn).join('.')});
    else update({fn}, 'tweak');
    const y = box.depth * ROW + MARGIN;
    panel.scrollTop = Math.min(Math.max(panel.scrollTop, y + 3 * ROW - panel.clientHeight), y - MARGIN);
  }

  canvas.addEventListener('click', (event) => {
    const box = boxAt(event);
    tooltip.hidden = true;
    if (box) choose(box, !event.shiftKey);
  });
  canvas.addEventListener('mousemove', (event) => {
    const box = boxAt(event);
    tooltip.hidden = !box;
    canvas.style.cursor = box ? 'pointer' : '';
    if (!box) return;
    setChildren(tooltip, html('b', {}, nameParts(nameOf(box))),
      describe(box).map((line) => html('p', {}, line)));
    tooltip.style.left = '0';  // It is measured with room to spread.
    const below = event.clientY + 18, {offsetWidth, offsetHeight} = tooltip;
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - offsetWidth - 8))}px`;
    tooltip.style.top = `${below + offsetHeight < innerHeight ? below : below - offsetHeight - 30}px`;
  });
  canvas.addEventListener('mouseleave', () => (tooltip.hidden = true));
  panel.addEventListener('scroll', () => !panel.hidden && draw());
  byId('invert').addEventListener('click', () => invert());
  byId('reset-zoom').addEventListener('click', () => update({zoom: ''}));

  function invert() {
    update({inverted: state.inverted ? '' : '1', zoom: ''});
    panel.scrollTop = 0;
  }

  /** @param {Slice} slice */
  function hint(slice) {
    if (slice.rows.length === 0) return `There is no ${slice.value.name} to show.`;
    if (hasOnlyEdges(slice)) return 'Each function, and below it its callers. Whole paths need CPUPROFILE_CONTEXTS=1.';
    return 'Click a frame to zoom; shift-click only selects it.';
  }

  return {
    show(scene) {
      const {slice} = scene;
      const tree = treeOf(rowsOf(slice), state.inverted !== '' || hasOnlyEdges(slice));
      const zoomed = tree.find(state.zoom ? state.zoom.split('.').map(Number) : []);
      const levels = layOut(tree, zoomed, extent.clientWidth);
      shown = {scene, tree, zoomed, levels};
      if (!levels[cursor?.depth ?? 0]?.some(({box}) => box === cursor)) cursor = undefined;
      if (cursor?.parent && cursor.fn !== scene.selected) cursor = undefined;
      extent.style.height = `${levels.length * ROW + 2 * MARGIN}px`;
      draw();

      byId('invert').setAttribute('aria-pressed', String(tree.isInverted));
      byId('invert').toggleAttribute('disabled', hasOnlyEdges(slice));
      byId('reset-zoom').toggleAttribute('disabled', zoomed === tree.root);
      const current = cursor ?? (zoomed.parent && zoomed);
      setStatus(current ? `${nameOf(current)}: ${describe(current).join('; ')}` : hint(slice));
      const legend = data.isComparison
        ? {grew: tint(HUES.grew, 1), unchanged: tint(0, 0), shrank: tint(HUES.shrank, 1)}
        : {'your code': tint(HUES.warm, 0.8), 'libraries': tint(HUES.library, 0.36)};
      setChildren(byId('legend'), Object.entries(legend).flatMap(([text, colour]) =>
        [html('i', {style: `background: ${colour}`}), text]));
    },

    press(key) {
      const {levels, zoomed} = shown;
      const from = cursor ?? zoomed;
      const level = levels[from.depth], at = level.findIndex(({box}) => box === from);
      /** @type {Record<string, Box | null | undefined>} */
      const moves = {
        ArrowUp: from.parent,
        ArrowDown: levels[from.depth + 1]?.find(({box}) => box.parent === from)?.box,
        ArrowLeft: level[at - 1]?.box,
        ArrowRight: level[at + 1]?.box,
        Enter: from,
      };
      if (key === 'i') invert();
      else if (key in moves) choose(moves[key] ?? from, key === 'Enter');
      else return false;
      return true;
    },
  };
})();
