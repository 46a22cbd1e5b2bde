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

/** @param {string} text */
const message = (text) => html('p', {class: 'message'}, text);

/**
 * Where each scope of a C++ name ends: after every `::` that is in no bracket.
 * @param {string} name
 */
function scopeEnds(name) {
  const ends = [];
  let depth = 0;
  for (const {0: token, index = 0} of name.matchAll(/::|[<({>)}]/g)) {
    if (token !== '::') depth += '<({'.includes(token) ? 1 : -1;
    else if (depth === 0) ends.push(index + 2);
  }
  return ends;
}

/**
 * A function's name, with the scopes before its class in a lighter colour.
 * @param {string} name
 */
function nameParts(name) {
  const at = scopeEnds(name).at(-2) ?? 0;
  return [at > 0 && html('span', {class: 'muted'}, name.slice(0, at)),
          html('span', {}, name.slice(at))];
}

/**
 * As much of a name as fits: it loses its outer scopes first, and then its end.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
function fitName(context, name, width) {
  let text = name;
  for (const at of [0, ...scopeEnds(name)]) {
    text = name.slice(at);
    if (context.measureText(text).width <= width) return text;
  }
  let length = Math.floor(text.length * width / context.measureText(text).width);
  while (length > 1 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
  return length > 1 ? `${text.slice(0, length)}…` : '';
}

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
