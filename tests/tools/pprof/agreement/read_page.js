// The body of a script for WebDriver. Takes a state of the page, and returns the texts that its
// table, side panel, source and call graph show, and the sums of the flame graph's frames.
const rowsOf = (selector) => [...document.querySelectorAll(`${selector} tr`)]
  .map((row) => [...row.cells].map((cell) => cell.textContent));
const textsOf = (group) => [...group.querySelectorAll('text')].map((text) => text.textContent);
const nameOf = (fn) => data.functions[fn].name;

update({...arguments[0], view: 'table'});
const {slice} = currentScene();
const page = {table: rowsOf('#table'), functions: {}, stacks: [], isOwn: slice.isOwn};

for (const name of slice.shown.map(nameOf)) {
  update({view: 'source', fn: name}, 'tweak');
  for (let more; (more = document.querySelector('#details .more, #source .more'));) more.click();
  page.functions[name] = {
    callers: rowsOf('#callers'), callees: rowsOf('#callees'), sites: rowsOf('#sites'),
    // Without source, the tab shows a caller's.
    source: document.getElementById('notice').textContent ? null : rowsOf('#source'),
  };
}

update({view: 'graph', fn: ''});
page.nodes = [...document.querySelectorAll('#graph g.node')].map(textsOf);
page.edges = [...document.querySelectorAll('#graph g.edge:not(.bridge)')]
  .map((edge) => [nameOf(edge.dataset.caller), nameOf(edge.dataset.callee), textsOf(edge)]);

const tree = new FlameTree(slice.rows, false);
const visit = (box) => {
  tree.children(box).forEach(visit);
  page.stacks.push([box.flat, box.path().map(({fn}) => nameOf(fn)).reverse()]);
};
visit(tree.root);
return page;
