// Builds elements. Text from the profile only ever becomes a text node or an attribute's value.
'use strict';

/** @typedef {Record<string, string | number | boolean | ((event: Event) => void)>} Attributes */
/** @typedef {Node | string | false} Child */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * An attribute that is a function listens to the event of its name; one that is false is left out.
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child !== false) element.append(child);
  }
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: (Child | Child[])[]) => HTMLElement} */
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: (Child | Child[])[]) => SVGElement} */
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @type {(element: Element, ...children: (Child | Child[])[]) => void} */
function setChildren(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/**
 * A button that gives way to the rows that it stands for. The first of them gets the focus.
 * @type {(count: number, makeRows: () => HTMLElement[]) => HTMLElement}
 */
function moreButton(count, makeRows) {
  const button = html('button', {class: 'plain more', click() {
    const rows = makeRows();
    button.closest('tr')?.replaceWith(...rows);
    (rows[0].querySelector('button') ?? fill(rows[0], {tabindex: -1}, [])).focus();
  }}, `${formatCount(count)} more…`);
  return button;
}

/** @param {string} text */
const message = (text) => html('p', {class: 'message'}, text);

/** @param {string} name */
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const isDark = () => document.documentElement.dataset.theme === 'dark';

/**
 * A colour for a fill under text: grey at strength 0, and at 1 the full hue.
 * @param {number} hue
 * @param {number} strength
 */
function tint(hue, strength) {
  const lightness = isDark() ? 19 + 19 * strength : 93 - 21 * strength;
  return `hsl(${hue} ${(isDark() ? 62 : 92) * Math.sqrt(strength)}% ${lightness}%)`;
}
const HUES = {warm: 26, library: 185, match: 265, grew: 2, shrank: 215};

/**
 * A function has the same colour wherever it appears.
 * @type {(fn: number, strength: number) => string}
 */
function functionColour(fn, strength) {
  const {name, isOwn} = data.functions[fn], noise = (Math.imul(fn + 1, 0x9e3779b1) >>> 0) / 2 ** 32;
  if (name.startsWith('[')) return tint(0, 0);
  return isOwn ? tint(HUES.warm - 8 + 24 * noise, 0.8 * strength) : tint(HUES.library - 15 + 30 * noise, 0.36 * strength);
}

/**
 * Beside the pointer. Without a name it goes away.
 * @type {(event: MouseEvent, name: string | undefined, lines?: string[]) => void}
 */
function showTooltip({clientX, clientY}, name, lines = []) {
  const tooltip = byId('tooltip');
  tooltip.hidden = name === undefined;
  if (name === undefined) return;
  setChildren(tooltip, html('b', {}, nameParts(name)), lines.map((line) => html('p', {}, line)));
  tooltip.style.left = '0';  // It is measured with room to spread.
  const below = clientY + 18, {offsetWidth, offsetHeight} = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${below + offsetHeight < innerHeight ? below : below - offsetHeight - 30}px`;
}

/**
 * A cell with a value, and behind it a bar for its share.
 * @param {Slice} slice
 * @param {number} value
 * @param {number} whole
 * @param {string} text
 */
function shareCell(slice, value, whole, text = formatValue(slice, value)) {
  const share = whole === 0 ? 0 : Math.min(100, Math.abs(100 * value / whole));
  return html('td', {class: `share ${signClass(value)}`, style: `--share: ${share}%`}, text);
}

/** @param {number} value */
function signClass(value) {
  if (value === 0) return 'muted';
  if (value < 0) return 'shrank';
  return data.isComparison ? 'grew' : '';
}

/** @param {[string, string][]} figures */
const figureList = (figures) => html('dl', {class: 'figures'},
  figures.map(([title, text]) => html('div', {}, html('dt', {}, title), html('dd', {}, text))));

/**
 * The footer. Where room is short, the name gives way to the text.
 * @param {string} text
 * @param {string} [name]
 */
function setStatus(text, name) {
  setChildren(byId('status'),
    name !== undefined && html('span', {class: 'subject', title: name}, briefName(name)),
    html('span', {}, name === undefined ? text : `: ${text}`));
}

/** @param {Record<string, string>} colours By what they mean. */
const setLegend = (colours) => setChildren(byId('legend'), Object.entries(colours).flatMap(
  ([text, colour]) => [html('i', {style: `background: ${colour}`}), text]));

const changeLegend = () => ({grew: tint(HUES.grew, 1), unchanged: tint(0, 0), shrank: tint(HUES.shrank, 1)});

/**
 * Says, above a tab, why it does not show just what was asked for.
 * @param {...(Child | Child[])} content
 */
function showNotice(...content) {
  setChildren(byId('notice'), ...content);
  byId('notice').hidden = byId('notice').textContent === '';
}
