"""Heap profiles on the page: use over time, and the sizes of blocks."""

from page_case import PROGRAMS, SHOP, PageTest, browser, run
from selenium.webdriver import ActionChains, Keys

PHASES = ["phases", "phases.0001.heap"]


class HeapTest(PageTest):
    @classmethod
    def setUpClass(cls):
        run("gcc", "-g", PROGRAMS / "phases.c", "-o", "phases", "-ltcmalloc")
        run("./phases", HEAPPROFILE="phases")

    def bands(self):
        return {label: size for label, size in self.rows("#bands") if "Take" in label}

    def test_the_chart_splits_the_heap_by_stack_and_marks_the_peak(self):
        self.open(*PHASES)
        self.press("5")
        self.assertRegex(self.texts("#heap-peak")[0], r"^peak: 50.1 MB at \d+ ms$")
        self.assertEqual(self.bands(), {"Take ← Hold ← Load": "40 MB", "Take ← Hold ← Save": "–",
                                        "Take ← Cache ← main": "10 MB"})
        seen = []
        for _ in range(8):
            self.press(Keys.ARROW_RIGHT)
            seen.append(tuple(self.bands().values()))
        self.assertIn(("–", "20 MB", "10 MB"), seen)
        self.assertEqual(seen[-1], ("–", "–", "10 MB"))

    def test_a_block_shows_for_as_long_as_it_was_held(self):
        self.open(*PHASES, state="view=heap")
        held = self.script("""const {times, bands} = data.heapCharts[0];
            return bands.slice(0, 2).map(({bytes}) =>
                bytes.reduce((sum, size, at) => sum + (size && times[at + 1] - times[at]), 0))""")
        self.assertGreaterEqual(min(held), 100e6)
        chart = self.find("#heap-chart")
        right_end = chart.size["width"] // 2 - 22
        ActionChains(browser).move_to_element_with_offset(chart, right_end, 0).click().perform()
        self.assertEqual(list(self.bands().values()), ["–", "–", "10 MB"])
        self.assertIn("moment", self.state())

    def test_the_chart_fits_a_narrow_window_and_follows_filters(self):
        self.resize(400, 800)
        self.open("--ignore=Load", *PHASES, state="view=heap")
        self.assertTrue(self.is_in_view("#heap-peak") and self.is_in_view("#tab-heap"))
        self.assertEqual(self.rows("#bands")[-1][1], "40 MB")

    def test_only_a_heap_with_a_history_has_the_tab(self):
        for profile in SHOP, ["phases", "phases.heap.peak"]:
            self.open(*profile, state="view=heap")
            self.assertFalse(self.find("#tab-heap").is_displayed())
            self.assertTrue(self.find("#flame").is_displayed())

    def test_sizes_are_those_of_the_function_and_of_the_chosen_frame(self):
        self.open(*PHASES, state="value=alloc_objects&fn=Take")
        self.assertEqual(self.rows("#sizes"), [["over 512 B to 1 kB", "10,240"],
                                               ["over 16 MB to 32 MB", "1"],
                                               ["over 32 MB to 64 MB", "1"]])
        path = self.script("""const rows = currentScene().slice.rows;
            const all = rows.begin.map((begin, row) => stacks.fn.subarray(begin, rows.end[row]));
            return all.find((each) => each.includes(functionsByName.get('Save'))).join('.')""")
        self.open(*PHASES, state=f"value=alloc_space&fn=Take&frame={path}")
        self.assertEqual(self.rows("#frame-sizes"), [["over 16 MB to 32 MB", "20 MB"]])
