"""The call graph: what it shows, where, and how one moves in it."""

from page_case import INDEX, SERVICE, PageTest, browser, write_stacks
from selenium.webdriver import ActionChains, Keys

# Twenty hot functions, each below six wrappers of its own, and many cold ones.
WRAPPED = write_stacks("wrapped.prof", {
    **{f"_start;main;part{i % 4};" + "".join(f"wrap{i}_{k};" for k in range(6)) + f"hot{i}": 100 - i
       for i in range(20)},
    **{f"_start;main;rare;cold{i}": 1 for i in range(40)}})


class Graph(PageTest):
    def links(self, selector="g.edge"):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(({dataset}) =>"
                           "[dataset.caller, dataset.callee].map((fn) => data.functions[fn].name))",
                           selector)

    def reached_from_main(self):
        links, reached = self.links(), {"main"}
        for _ in links:
            reached |= {callee for caller, callee in links if caller in reached}
        return reached

    def test_hot_functions_are_linked_to_main_across_wrappers(self):
        self.open(WRAPPED, state="view=graph")
        nodes = self.texts(".node > title")
        self.assertLessEqual({f"hot{i}" for i in range(10)}, set(nodes))
        self.assertEqual([name for name in nodes if name.startswith("wrap")], [])
        self.assertEqual(self.reached_from_main(), set(nodes))
        self.assertIn(["part1", "hot5"], self.links("g.bridge"))
        self.assertNotEqual(self.find(".bridge path").value_of_css_property("stroke-dasharray"),
                            "none")
        self.find("#graph-fit").click()
        self.assertTrue(self.is_in_view("#graph svg"))

    def test_the_hottest_of_a_real_program_are_linked_to_main(self):
        self.open(*INDEX, state="view=graph")
        hottest = self.script("""const {slice} = currentScene();
            const below = new Set([functionsByName.get('main')]);
            for (const fn of below) for (const edge of slice.edgesFrom(fn)) below.add(edge.callee);
            return slice.largest([...below], slice.flat).slice(0, 10)
                .map((fn) => data.functions[fn].name)""")
        self.assertLessEqual(set(hottest), self.reached_from_main())

    def test_a_selected_function_is_added_and_comes_into_view(self):
        self.open(WRAPPED, state="view=graph&scale=2")
        for name in "hot9", "cold39", "wrap3_2":
            self.press(Keys.ESCAPE, "/", name, Keys.ENTER)
            self.assertEqual(self.texts(".node.selected > title"), [name])
            self.assertTrue(self.is_in_view(".node.selected"))
            self.assertIn(name, self.reached_from_main())
        self.find("#callers tr.link").click()
        self.assertEqual(self.texts(".node.selected > title"), ["wrap3_1"])
        self.assertTrue(self.is_in_view(".node.selected"))
        self.press(Keys.ESCAPE, "2", Keys.DOWN, "3")
        self.assertTrue(self.is_in_view(".node.selected"))

    def test_each_label_is_on_its_own_edge_and_on_no_other(self):
        self.open(*INDEX, state="view=graph&near=1")
        labels, strays = self.script("""const {slice} = currentScene();
            const degree = (fn) => slice.edgesFrom(fn).length * slice.edgesInto(fn).length;
            let labels = 0;
            const strays = [];
            for (const fn of [...slice.shown].sort((a, b) => degree(b) - degree(a)).slice(0, 2)) {
              select(fn);
              const paths = [...document.querySelectorAll('g.edge path')];
              for (const text of document.querySelectorAll('g.edge text')) {
                const {x, y, width, height} = text.getBBox(), on = new Set();
                for (let at = x; at < x + width; at += 0.9) {
                  const point = new DOMPoint(at, y + height / 2);
                  for (const path of paths) {
                    path.style.strokeDasharray = 'none';
                    if (path.isPointInStroke(point)) on.add(path.parentNode);
                  }
                }
                labels++;
                if (on.size !== 1 || !on.has(text.parentNode)) strays.push(text.textContent);
              }
            }
            return [labels, strays]""")
        self.assertGreater(labels, 20)
        self.assertEqual(strays, [])

    def test_a_comparison_opens_on_the_cause_and_colours_by_the_total(self):
        same = {f"main;step{i};leaf{i}": 50 + i for i in range(25)}
        old = write_stacks("before.prof", {**same, "main;lookup": 20, "main;lookup;equal": 5})
        new = write_stacks("after.prof", {**{stack: n + 1 for stack, n in same.items()},
                                          "main;lookup": 10, "main;lookup;equal": 300})
        self.open(f"--diff_base={old}", new, state="view=graph&theme=light")
        self.assertEqual(self.texts(".node.selected > title"), ["equal"])
        self.assertTrue(self.is_in_view(".node.selected"))
        red, _, blue = self.script("""const rect = document.querySelector(
                `#node-${functionsByName.get('lookup')} rect`);
            return getComputedStyle(rect).fill.match(/\\d+/g).map(Number)""")
        self.assertGreater(red, blue + 50)

    def test_dragging_from_a_node_pans_and_selects_nothing(self):
        self.open(WRAPPED, state="view=graph&scale=2&fn=hot0")
        self.script("document.querySelector('.node:not(.selected)').scrollIntoView("
                    "{block: 'center', inline: 'center'})")
        node = self.find(".node:not(.selected)")
        before = node.rect["x"]
        ActionChains(browser, duration=0).click_and_hold(node).move_by_offset(-30, 0) \
            .move_by_offset(-30, 0).release().perform()
        self.assertAlmostEqual(node.rect["x"], before - 60, delta=2)
        self.assertEqual(self.state()["fn"], "hot0")
        node.click()
        self.assertEqual(self.state()["fn"], "main")

    def test_tab_and_arrows_reach_the_nodes(self):
        self.open(*SERVICE, state="view=graph&fn=Handle&thread=worker")
        self.press("3", Keys.UP)
        self.assertEqual(self.state()["fn"], "Serve")
        self.press(Keys.DOWN, Keys.TAB, Keys.ENTER)
        self.assertIn(self.state()["fn"], ["ReadRequest", "Hash", "Walk", "AwaitStore"])
        nodes = self.texts(".node > title")
        self.press(*[Keys.RIGHT] * len(nodes))
        self.assertEqual(self.state()["fn"], nodes[-1])
        self.assertTrue(self.is_in_view(".node:focus"))
