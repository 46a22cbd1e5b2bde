"""The Timeline tab, and the span of time that it gives to the others."""

import re
from pathlib import Path

from page_case import BUILD, SHOP, WORK, PageTest, browser, report, run
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

SOURCE = Path(__file__).resolve().parents[4]
PROGRAMS = SOURCE / "tests/lib/timeline/programs"
NEEDLE = ["needle", "needle.prof"]
TURNS = ["turns", "turns.prof"]
PLAIN = ["plain-turns", "plain-turns.prof"]
MS = 1_000_000


class TimelineTest(PageTest):
    @classmethod
    def setUpClass(cls):
        run(*BUILD, PROGRAMS / "needle.c", "-o", "needle", "-lprofiler")
        run(*BUILD, "-O0", PROGRAMS / "phases.c", "-o", "turns", "-lprofiler")
        run("gcc", "-g", "-pthread", PROGRAMS / "phases.c", "-o", "plain-turns")
        for name in "needle", "turns":
            run(f"./{name}", CPUPROFILE=f"{name}.prof", CPUPROFILE_TIMELINE="1")
        run("sh", "-c", "tallyprof --timeline -o plain-turns.prof -- ./plain-turns 2>/dev/null")

    def drawn(self):
        return self.script("""const texts = [], context = byId('timeline-canvas').getContext('2d');
            context.fillText = (text, x, y) => texts.push([text, x, y]);
            render();
            delete context.fillText;
            return texts""")

    def labels(self):
        return [text for text, _, _ in self.drawn()]

    def point(self, x, y):
        canvas = self.find("#timeline-canvas")
        return ActionChains(browser).move_to_element_with_offset(
            canvas, round(x) - canvas.size["width"] // 2, round(y) - canvas.size["height"] // 2)

    def point_at(self, label):
        return next(self.point(x + 8, y) for text, x, y in self.drawn() if text == label)

    def window(self):
        return self.script("""const {start, end} = parseSpan(state.window) ??
            timelineOf(currentScene().slice).whole; return [start, end]""")

    def wheel(self, x, delta):
        place = self.find("#timeline-canvas").rect
        browser.execute_cdp_cmd("Input.dispatchMouseEvent", dict(
            type="mouseWheel", x=place["x"] + x, y=place["y"] + 100, deltaX=0, deltaY=delta))
        browser.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))")

    def test_the_slow_call_among_twenty_million_is_a_search_away(self):
        self.open(*NEEDLE)
        self.press("5")
        self.assertRegex(self.find("#notice").text, r"every call that lasted \d+\S* or more")
        self.press("/", "flushlog", Keys.ENTER)
        self.assertRegex(self.status(), r"^FlushLog: took ([89]\d|\d\d\d)\S* ms; .* number 1 of 1 ")
        rows = {text: y for text, _, y in self.drawn()}
        self.assertTrue(rows["main"] < rows["Serve"] < rows["Handle"] < rows["FlushLog"])

    def test_the_tail_of_a_histogram_leads_to_its_calls(self):
        self.open(*NEEDLE, state="fn=Handle")
        bars = self.script("return [...document.querySelectorAll('#histogram rect')]")
        self.script("arguments[0].scrollIntoView()", bars[-1])
        ActionChains(browser).move_to_element(bars[0]).click().perform()
        self.assertIn("not in the timeline", self.find("#reading").text)
        self.assertNotIn("view", self.state())
        ActionChains(browser).move_to_element(bars[-1]).click().perform()
        self.assertTrue(self.find("#timeline").is_displayed())
        self.assertRegex(self.status(), r"^Handle: took [\d.]+ ms; .* number 1 of")
        self.assertIn("FlushLog", self.labels())
        self.press("n")
        self.assertIn("number 2 of", self.status())
        browser.back()
        self.assertIn("number 1 of", self.status())

    def test_without_a_choice_the_steps_go_through_the_unusual_calls(self):
        self.open(*NEEDLE, state="view=timeline")
        self.find("#timeline-next").click()
        self.assertIn("FlushLog", self.labels())

    def test_each_thread_has_a_lane_whose_name_stays_text(self):
        self.open(*TURNS, state="view=timeline")
        lanes = [text for text in self.labels() if text.startswith("▾")]
        self.assertEqual([re.sub(r" \(\d+\)$", "", text)[:9] for text in lanes],
                         ["▾ turns", '▾ w"<b>\\\ufffd'])
        self.assertLessEqual({"Parse", "Render", "Nap", "waits for gate"}, set(self.labels()))
        self.point_at("waits for gate").perform()
        self.assertRegex(self.find("#tooltip").text,
                         r"(?s)^waits for gate\ntook .*in Enter\n← Work")
        self.point_at(lanes[1]).click().perform()
        self.assertEqual(set(self.labels()) & {"Parse", "Nap"}, {"Nap"})
        self.open(*TURNS, state="view=timeline&thread=turns")
        self.assertEqual(sum(text.startswith("▾") for text in self.labels()), 1)

    def test_without_hooks_the_lanes_have_sampled_stacks(self):
        self.open(*PLAIN, state="view=timeline")
        self.assertIn("sampled stacks", self.labels())
        self.point_at("Nap").click().perform()
        self.assertRegex(self.status(), r"^Nap: sampled for about \d+ ms")

    def test_the_mouse_and_the_keys_zoom_and_pan(self):
        self.open(*TURNS, state="view=timeline")
        whole = self.window()
        left, width = 150, self.find("#timeline-canvas").size["width"]
        self.wheel((left + width) / 2, -400)
        start, end = self.window()
        self.assertAlmostEqual((end - start) / whole[1], 0.25, delta=0.01)
        self.assertAlmostEqual((start + end) / whole[1], 1, delta=0.01)
        self.point(400, 300).click_and_hold().move_by_offset(-100, 0).release().perform()
        self.assertAlmostEqual((self.window()[0] - start) / (end - start), 100 / (width - left),
                               delta=0.01)
        self.press("0", "+", "+", Keys.RIGHT, Keys.RIGHT, Keys.LEFT, "-")
        start, end = self.window()
        self.assertAlmostEqual(start / whole[1], 0.3, delta=0.001)
        self.assertAlmostEqual(end / whole[1], 0.8, delta=0.001)
        browser.execute_async_script("setTimeout(arguments[0], 200)")
        browser.refresh()
        self.assertEqual(self.window(), [start, end])
        self.press(Keys.ESCAPE)
        self.assertEqual(self.window(), whole)

    def test_a_span_filters_the_other_tabs(self):
        self.open(*TURNS, state="view=timeline")
        x = next(x for text, x, _ in self.drawn() if text == "waits for gate")
        self.point(152, 10).click_and_hold().move_by_offset(round(x) - 130, 0).release().perform()
        self.press("2")
        self.assertEqual({"Parse", "Render"} & set(self.column("#table", 1)), {"Parse"})
        self.assertNotIn("Calls", self.texts("#table th"))
        self.assertIn("in a span of", self.find("#summary").text)
        self.press("1")
        self.assertEqual({"Parse", "Render"} & {text for text, _ in self.painted()}, {"Parse"})
        self.press("3")
        self.assertEqual({"Parse", "Render"} & set(self.texts("#graph .title")), {"Parse"})
        Select(self.find("#value")).select_by_value("calls")
        self.assertIn("of the whole run", self.find("#notes").text)
        self.find("#span").click()
        self.assertNotIn("span", self.state())

    def test_a_call_s_span_has_its_time(self):
        self.open(*NEEDLE, state="view=timeline&value=wall: sleep")
        self.press("/", "FlushLog", Keys.ENTER, "s")
        start, end = map(int, self.state()["span"].split("_"))
        asleep = self.script("return currentScene().slice.cum[functionsByName.get('FlushLog')]")
        self.assertTrue(40 * MS < asleep <= end - start)

    def test_the_span_of_the_whole_run_has_the_whole_run_s_figures(self):
        figures = """const s = currentScene().slice, name = (f) => data.functions[f].name;
            const shown = s.shown.filter((f) => !name(f).includes('unsampled') && s.cum[f] !== 0);
            const rows = shown.flatMap((f) => [[name(f), s.flat[f], s.cum[f]],
                ...s.lines(f).map((l) => [name(f) + ':' + l.line, l.flat, l.cum]),
                ...s.edgesFrom(f).map((e) => [name(f) + '>' + name(e.callee), 0, e.cum])]);
            return rows.map((row) => row.map((n) => (n.toFixed ? Math.round(n) : n))).sort()"""
        for choice in "value=cpu", "value=samples&own=1", "value=wall", "value=delay":
            self.open("--ignore=unsampled", *PLAIN, state=choice)
            whole = self.script(figures)
            self.open("--ignore=unsampled", *PLAIN, state=f"{choice}&span=0_1e15")
            self.assertIn("in a span of", self.find("#summary").text)
            self.assertTrue(whole)
            self.assertEqual(self.script(figures), whole, choice)
        self.assertGreater(report("--sample_index=delay", *PLAIN)["total"], 200 * MS)

    def test_the_script_makes_every_picture_of_the_manual(self):
        (WORK / "pictures").mkdir()
        run(SOURCE / "tools/pictures", "pictures")
        self.assertEqual({path.name for path in (WORK / "pictures").iterdir()},
                         {path.name for path in (SOURCE / "doc").glob("*.png")})

    def test_it_fits_a_narrow_window_and_survives_a_damaged_link(self):
        self.resize(400, 800)
        self.open(*TURNS, state="view=timeline&window=9_x&span=-1_5&bar=7.x&lanes=..x")
        for control in "#tab-timeline", "#timeline-fit", "#timeline-canvas":
            self.assertTrue(self.is_in_view(control), control)
        self.open("--tagfocus=nobody", *TURNS, state="view=timeline")
        self.press("n", "s", "+", "1", "2", "3", "4")
        self.open(*SHOP, state="view=timeline&span=1_5")
        self.assertFalse(self.find("#tab-timeline").is_displayed())
