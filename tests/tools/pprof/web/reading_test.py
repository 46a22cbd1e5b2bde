"""That names and figures can be read, at any width."""

from page_case import (INDEX, PREFIX, SERVICE, WORK, PageTest, browser, page_of, report, run,
                       write_stacks)
from selenium.webdriver import ActionChains

# The texts of those elements that are wider than their room, or that hold one that is.
CUT = """return [...document.querySelectorAll(arguments[0])].filter((cell) =>
    [cell, ...cell.querySelectorAll(':not(.cut)')].some((each) =>
        each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1))
    .map((cell) => cell.textContent)"""
LONG_NAME = "company::product::" + "VeryLongClassName" * 12 + "::method"


class Names(PageTest):
    def legible(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((cell) =>"
                           "cell.textContent.replace(cell.querySelector('.cut')?.textContent, ''))",
                           selector)

    def test_rows_can_be_told_apart_and_not_by_addresses(self):
        self.open(*INDEX, state="view=table&sort=calls")
        names = self.legible("#table td.name")
        self.assertGreater(sum("__normal_iterator" in name for name in names), 4)
        self.assertEqual(len(set(names)), len(names))
        self.assertEqual(self.script(CUT, "#table td.name"), [])
        self.assertEqual(self.script("return data.functions.map(({name}) => name)"
                                     ".filter((name) => /@[0-9a-f]+$/.test(name))"), [])

    def test_callers_can_be_told_apart_in_a_panel_that_can_be_widened(self):
        self.open(*INDEX)
        self.script("""const {slice} = currentScene(), degree = (fn) => slice.edgesInto(fn).length;
            select([...slice.shown].sort((a, b) => degree(b) - degree(a))[0])""")
        names = self.legible("#callers td.name")
        self.assertGreater(len(names), 4)
        self.assertEqual(len(set(names)), len(names))
        self.assertEqual(self.script(CUT, "aside td"), [])
        before = self.find("aside").size["width"]
        ActionChains(browser, duration=0).drag_and_drop_by_offset(
            self.find("#splitter"), -200, 0).perform()
        browser.refresh()
        self.assertAlmostEqual(self.find("aside").size["width"], before + 200, delta=5)

    def test_nodes_show_the_argument_that_differs(self):
        ends = "basic_json<>>>::allocate", "basic_string<>>>::allocate"
        stacks = {f"main;allocator_traits<allocator<{end}": 5 for end in ends}
        self.open(write_stacks("instances.prof", stacks), state="view=graph")
        for end in ends:
            self.assertIn(end, "".join(self.texts(".node .title")))

    def test_signatures_are_whole_though_the_page_holds_their_arguments_once(self):
        self.open(*INDEX)
        signatures = [f["full_name"] for f in report(*INDEX)["functions"]]
        self.assertCountEqual(signatures, self.script(
            "return currentScene().slice.shown.map((fn) => data.functions[fn].fullName)"))
        self.assertLess(page_of(*INDEX).read_text().count("std::char_traits"),
                        "".join(signatures).count("std::char_traits") / 10)

    def test_a_name_is_split_at_its_own_scopes_only(self):
        self.open(*SERVICE)
        for parts in [["a::", "B<c::D>::", "operator<(c::D)"], ["", "B::", "operator->"],
                      ["a::", "B::", "operator std::string"], ["a::", "B::", "operator<< <c::D>"],
                      ["f()::{lambda()#1}::", "operator()::", "g"]]:
            self.assertEqual(
                self.script("return Object.values(splitName(arguments[0]))", "".join(parts)), parts)

    def test_a_long_name_keeps_its_method_and_leaves_the_footer_its_figures(self):
        for width in 1280, 320:
            self.resize(width, 800)
            self.open(write_stacks("name.prof", {f"main;{LONG_NAME}": 7}), state=f"fn={LONG_NAME}")
            self.assertEqual([text for text, _ in self.painted()][-2:], ["method", "70 ms"])
            self.assertTrue(self.is_in_view("#status > :last-child"))
            self.assertTrue(self.is_in_view(".subject > :last-child"))
            self.assertEqual(self.script(CUT, "#status > :last-child, .subject > :last-child"), [])
            self.press("3")
            self.assertIn("method", self.texts(".node.selected text"))


class Reading(PageTest):
    def test_the_histogram_has_a_scale_and_tells_a_bar_and_its_tail(self):
        self.open("slow", "slow.prof", state="fn=Serve")
        self.assertEqual(self.texts("#histogram .level")[:3], ["calls", "1", "10"])
        histogram = self.find("#histogram")
        ActionChains(browser).move_to_element_with_offset(
            histogram, 2 - histogram.size["width"] // 2, 0).perform()
        self.assertRegex(self.find("#reading").text,
                         r"ms: \d+ calls?\n.* or more: 100 calls \(100%\)")
        self.find("#latency summary").click()
        rows = self.rows("#durations")
        self.assertEqual([int(tail) for _, _, tail in rows],
                         [sum(int(row[1]) for row in rows[i:]) for i in range(len(rows))])

    def test_source_of_a_library_function_is_that_of_its_nearest_caller(self):
        run("./index", "1", HEAPPROFILE="heap", LD_PRELOAD=f"{PREFIX}/lib/libtcmalloc.so")
        self.open("index", max(WORK.glob("heap.*.heap")).name,
                  state="view=source&value=alloc_objects")
        self.assertRegex(self.find("#notice").text, "^std::.* nearest caller that has source is ")
        self.assertNotIn("needs -g", self.find("#source").text)
        self.assertTrue(self.is_in_view("#source [aria-selected] td"))
        self.find("#notice button:last-of-type").click()
        self.assertEqual(self.state()["fn"], "Build")
        self.assertIn("word", self.find("#source [aria-selected]").text)

    def test_figures_are_whole(self):
        for arguments in SERVICE, INDEX:
            self.open(*arguments, state="view=table&sort=calls")
            for width in 1280, 1920:
                self.resize(width, 800)
                self.assertEqual(self.script(CUT, "#table, #table td, #table th, aside"), [])

    def test_a_narrow_page_keeps_names_and_callers_in_view(self):
        self.open(*SERVICE, state="fn=Spin")
        for width in 320, 700:
            self.resize(width, 700)
            for key in "1342":
                self.press(key)
                self.assertEqual(self.script(CUT.replace(":not(.cut)", "header, nav, footer"),
                                             "html"), [])
                self.assertEqual(self.script(CUT, "#source"), [])
            self.script("byId('table').scrollLeft = 1000")
            self.assertTrue(self.is_in_view("#table td.name"))
            self.assertTrue(self.is_in_view("#table td:last-child"))
            self.assertTrue(self.is_in_view("#callers tbody tr"))

    def test_calls_without_paths_are_labelled_bars(self):
        self.open(*INDEX, state="value=calls")
        texts = [text for text, _ in self.painted()]
        self.assertGreater(len(texts), 50)
        self.press("2")
        self.assertEqual(texts[3:23:2], [row[1] for row in self.rows("#table")[:10]])

    def test_the_ancestors_of_a_zoom_have_legible_figures(self):
        self.open(*SERVICE)
        self.point_at_frame(4).click().perform()
        self.assertEqual({opacity for _, opacity in self.painted()}, {1})
