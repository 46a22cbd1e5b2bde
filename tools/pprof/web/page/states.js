// The selected function's wall time, by what its threads were doing.
'use strict';

const statesSection = (() => {
  const values = data.values.filter(({state}) => state !== '');
  const partsOf = remember((/** @type {Slice} */ slice) => values.flatMap(({name}) => slice.withValue(name) ?? []));

  /** @type {(slice: Slice, fn: number) => Child} */
  const section = (slice, fn) => {
    if (slice.value.name !== 'wall' && slice.value.state === '') return false;
    const parts = partsOf(slice).filter((part) => part.cum[fn] !== 0);
    const whole = parts.reduce((sum, part) => sum + Math.abs(part.cum[fn]), 0);
    return parts.length > 0 && html('table', {id: 'states', class: 'sizes'},
      html('thead', {}, html('tr', {}, html('th', {class: 'name'}, 'State'), html('th', {}, 'Total'))),
      html('tbody', {}, parts.map((part) => {
        const isChosen = part.value === slice.value;
        const choose = () => update({value: isChosen ? 'wall' : part.value.name});
        return html('tr', {'class': 'link', 'aria-selected': isChosen && 'true', 'click': choose},
          html('td', {class: 'name'}, html('button', {class: 'plain'}, part.value.state)),
          shareCell(part, part.cum[fn], whole));
      })));
  };
  return section;
})();
