"""The web view in headless Chromium, and the reports on timed calls and paths that it shares."""

import http.client
import subprocess
import sys
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from page_case import BUILD, FAST, PROGRAMS, SHOP, WORK, PageTest, browser, report, run
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

HOSTILE = '</script>"; $(id)'


def load_tests(loader, tests, pattern):
    """The other files run here too, so that all share one browser and one set of profiles."""
    tests.addTests(loader.loadTestsFromNames(
        ["figures_test", "graph_test", "heap_test", "links_test", "reading_test", "states_test",
         "timeline_test"]))
    return tests


class Views(PageTest):
    def assert_equals_json(self, arguments, choices):
        """A comparison's page also has what did not change."""
        figures = """const s = currentScene().slice, name = (f) => data.functions[f]?.name ?? null;
            return [s.shown.map((f) => [name(f), s.flat[f], s.cum[f], s.calls[f]]),
                    s.edges.map((e) => [name(e.caller), name(e.callee), e.cum, e.calls]),
                    s.shown.flatMap((f) => s.sitesFrom(f))
                        .map((e) => [name(e.caller), name(e.callee), e.line, e.calls]),
                    s.rows.value.reduce((sum, each) => sum + each, 0) - s.total]"""
        self.open(*arguments)
        for value, thread in choices:
            with self.subTest(arguments=arguments, value=value, thread=thread):
                self.script("update(arguments[0])", dict(value=value, thread=thread))
                want = report(f"--sample_index={value}", f"--tagfocus={thread}", *arguments)
                names = {f["id"]: f["name"] for f in want["functions"]}
                functions, edges, sites, outside_stacks = self.script(figures)
                self.assertEqual(outside_stacks, 0)
                self.assertCountEqual([row for row in functions if any(row[1:])], [
                    row for f in want["functions"]
                    if any((row := [f["name"], f["flat"], f["cum"], f["calls"]])[1:])])
                listed = {None, *names.values()}
                self.assertCountEqual(
                    [row for row in edges if any(row[2:]) and {*row[:2]} <= listed],
                    [[e["caller"], e["callee"], e["cum"], e["calls"]]
                     for e in want["edges"] if e["cum"] or e["calls"]])
                self.assertCountEqual([row for row in sites if row[3]], [
                    [names[s["caller_id"]], names[s["callee_id"]], s["line"], s["calls"]]
                    for s in want["call_sites"] if s["calls"]])

    def test_figures_equal_json_for_every_value_and_thread(self):
        for flags in [], ["--ignore=Pack"], ["--focus=qsort"], ["--own"]:
            self.assert_equals_json([*flags, *SHOP], [
                ("cpu", ""), ("samples", ""), ("cpu", "auditor"), ("wall", "shop"), ("calls", ""),
                ("path_calls", "auditor")])

    def test_figures_equal_json_in_a_comparison(self):
        self.assert_equals_json(["--diff_base=plain.prof", *SHOP], [
            ("cpu", ""), ("cpu", "auditor"), ("cpu", "shop"), ("calls", "auditor")])

    def test_drop_negative_keeps_a_threads_growth_that_another_cancels(self):
        run(*BUILD, PROGRAMS / "twins.c", "-o", "twins", "-lprofiler")
        run("./twins", "10", "90", CPUPROFILE="twins1.prof")
        run("./twins", "40", "20", CPUPROFILE="twins2.prof")
        self.assert_equals_json(
            ["--drop_negative", "--diff_base=twins1.prof", "twins", "twins2.prof"],
            [("calls", ""), ("calls", "second"), ("calls", "first")])
        self.assertRegex(self.find("#summary").text, r"^\+30 ")

    def test_table_sorts_searches_and_follows_the_switches(self):
        self.open(*SHOP)
        self.find("#tab-table").click()
        self.find("#sort-calls").click()
        self.assertEqual([(row[0], row[5]) for row in self.rows("#table")[:2]],
                         [("Work", "371"), ("Price", "270")])
        self.assertRegex(self.column("#table", 7)["Order"], r"^[\d.]+ ms$")
        self.find("#search").send_keys("^p(RICE|ack)")
        self.assertEqual(list(self.column("#table", 5)), ["Price", "Pack"])
        self.find("#sort-calls").click()
        self.assertEqual(list(self.column("#table", 5)), ["Pack", "Price"])
        Select(self.find("#thread")).select_by_value("auditor")
        Select(self.find("#value")).select_by_value("calls")
        browser.refresh()
        self.assertEqual(self.column("#table", 1), {"Price": "70"})
        self.find("#search").send_keys("(")
        self.assertIn("No function matches", self.find("#table").text)

    def test_callers_and_callees_are_exact_or_unknown(self):
        self.open(*SHOP, state="fn=Price")
        self.assertEqual(self.column("#callers", 1), {"Order": "200", "Audit": "70"})
        self.find("#callees tr.link").click()
        self.assertEqual(self.find("aside h2").text, "Work")
        browser.get(f"{self.url}#fn=Compare")
        callers = self.column("#callers", 1)
        self.assertEqual(callers.pop("Audit"), "1")
        self.assertEqual(set(callers.values()), {"unknown"})  # Inside qsort.

    def test_an_inlined_call_keeps_its_count_beside_unknown_callers(self):
        (WORK / "fast.c").write_text("""
            static inline __attribute__((always_inline)) void Leaf(void) {}
            __attribute__((noinline)) void Inlines(void) { Leaf(); }
            int main(void) { void (*volatile leaf)(void) = Leaf; Inlines(); leaf(); leaf(); }""")
        run(*BUILD, *FAST, "fast.c", "-o", "fast", "-lprofiler")
        run("./fast", CPUPROFILE="fast.prof")
        self.open("fast", "fast.prof", state="fn=Leaf&value=calls")
        self.assertEqual(self.column("#callers", 1), {"Inlines": "1", "unknown caller": "2"})

    def test_flame_graph_zooms_and_shows_path_counts(self):
        self.open(*SHOP, state="value=calls")
        self.point_at_frame(3).perform()
        self.assertRegex(self.find("#tooltip").text,
                         r"(?s)^Price.*200 calls on this path\n270 calls from all callers")
        self.point_at_frame(3).click().perform()
        self.assertEqual(len(self.state()["zoom"].split(".")), 3)
        zoomed = self.find("#flame-canvas").screenshot_as_png
        browser.back()
        self.assertNotIn("zoom", self.state())
        self.assertNotEqual(self.find("#flame-canvas").screenshot_as_png, zoomed)
        self.find("#invert").click()
        self.point_at_frame(1).perform()
        self.assertRegex(self.find("#tooltip").text, r"^Work\n371 ")

    def test_keyboard_reaches_everything(self):
        self.open(*SHOP, state="thread=shop&theme=light")
        for _ in range(12):
            self.press(Keys.DOWN)
            if self.state()["fn"] == "Order":
                break
        self.assertRegex(self.status(), "^Order: .*100 calls on this path")
        self.press(Keys.ENTER)
        self.assertIn("zoom", self.state())
        self.press(Keys.ESCAPE, "/", "work", Keys.ENTER, "4", "d")
        self.assertIn("// the hot line <b>", self.find("#source .hottest").text)
        self.assertEqual(self.state(), dict(view="source", thread="shop", fn="Work", search="work",
                                            theme="dark"))
        self.assertIn("22, 24, 29", self.find("body").value_of_css_property("background-color"))
        self.press(Keys.ESCAPE, "2", Keys.DOWN)
        self.assertEqual(self.find("#table [aria-selected] td").text, self.state()["fn"])
        self.assertNotEqual(self.state()["fn"], "Work")
        self.press("v", "?")
        self.assertEqual(self.state()["value"], "calls")
        self.assertTrue(self.find("#help").is_displayed())

    def test_call_graph_has_calls_on_nodes_and_edges(self):
        self.open(*SHOP, state="view=graph&fn=Order&near=1")
        self.assertIn("200 calls", self.find("#graph").text)
        browser.find_element(By.XPATH, "//*[@id='graph']//*[name()='text' and .='Price']").click()
        self.assertIn("270 calls", self.find(".node.selected").text)

    def test_comparison_shows_the_change(self):
        self.open("--diff_base=plain.prof", *SHOP, state="view=table&search=^Price")
        self.assertEqual(self.rows("#table")[0][5:8], ["+140", "130", "270"])
        self.press("1")
        self.point_at_frame(0).perform()
        self.assertRegex(self.find("#tooltip").text, r"\+\d+ ms .*\n\d+ ms before, \d+ ms after")

    def test_histogram_holds_every_timed_call(self):
        self.open("slow", "slow.prof", state="fn=Serve")
        bars = [bar.get_attribute("textContent")
                for bar in browser.find_elements(By.CSS_SELECTOR, "#histogram title")]
        self.assertEqual(sum(int(bar.split()[0]) for bar in bars), 100)
        self.assertRegex(self.find("#latency").text,
                         r"Median\n\d\d?(\.\d+)? ms\n99th percentile\n[2-9]\d\d ms")

    def test_heap_values_are_on_the_switch(self):
        (WORK / "heap.prof").write_text("heap profile: 3: 3072 [ 5: 8192] @ heapprofile\n"
                                        " 3: 3072 [ 5: 8192] @ 0x1001 0x2001\n")
        self.open("heap.prof", state="view=table")
        for value, total in [("inuse_space", "3 kB"), ("alloc_space", "8 kB"),
                             ("inuse_objects", "3"), ("alloc_objects", "5")]:
            Select(self.find("#value")).select_by_value(value)
            self.assertEqual(self.rows("#table")[0][1], total)


class BadInput(PageTest):
    def test_names_and_source_stay_text(self):
        source = WORK / f"{HOSTILE} 世界.c"
        source.parent.mkdir()
        source.write_bytes(b"void f(void) {\r\n  // </script><!--<script> caf\xe9\r\n}\r\n"
                           b"int main(void) { f(); }\r\n\r\n\r\n// of no function\r\n")
        run(*BUILD, "-O0", source, "-o", "<img src=x>", "-lprofiler")
        run("./<img src=x>", CPUPROFILE="odd.prof")
        self.open("<img src=x>", "odd.prof", state="view=source&fn=f")
        self.assertEqual(self.find("h1").text, "<img src=x>")
        self.assertEqual(self.find("#source th.name").text, str(source))
        self.assertEqual(self.rows("#source")[1][3], "  // </script><!--<script> caf\ufffd")
        self.assertNotIn("of no function", browser.page_source)

        run(*BUILD, "-O0", "-g0", source, "-o", "renamed", "-lprofiler")
        run("objcopy", "--redefine-sym", f"f={HOSTILE}", "renamed")
        run("./renamed", CPUPROFILE="renamed.prof")
        self.open("renamed", "renamed.prof", state="value=calls")
        self.press("/", HOSTILE, Keys.ENTER)
        self.assertIn(HOSTILE, self.find("aside").text)
        for key, panel in ("2", "#table"), ("3", "#graph"), ("4", "#source"):
            self.press(key)
            self.assertIn(HOSTILE, self.find(panel).text)

    def test_damaged_link_and_empty_report_still_open(self):
        self.open(*SHOP, state="view=x&value=y&thread=z&fn=%&zoom=9.x.-1&sort=w&search=[")
        self.assertIn("855 calls", self.find("#summary").text)
        self.open("--tagfocus=nobody", *SHOP)
        self.press("1", Keys.DOWN, "2", Keys.DOWN, "3", "4")
        self.assertIn("There are no functions", self.find("#source").text)


class Server(PageTest):
    def setUp(self):
        super().setUp()
        server = subprocess.Popen(["pprof", "--http=:", "--no_browser", *SHOP], cwd=WORK,
                                  stderr=subprocess.PIPE, text=True)
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        self.address = next(line for line in server.stderr if "Serving" in line).split()[-1]
        self.port = urlsplit(self.address).port

    def status_of(self, path, host):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        self.addCleanup(connection.close)
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    def test_serves_the_page_on_loopback(self):
        self.assertIn(f" 0100007F:{self.port:04X} ", Path("/proc/net/tcp").read_text())
        self.url = self.address
        browser.get(f"{self.url}#view=source&fn=Work")
        self.assertIn("the hot line", self.find("#source").text)

    def test_answers_only_to_its_own_names_and_only_with_the_page(self):
        for host, status in {"LocalHost:9": 200, "[::1]": 200, "example.com": 403, "": 403,
                             "127.0.0.1.example.com": 403, "localhost.example.com:80": 403}.items():
            self.assertEqual(self.status_of("/", host), status, host)
        for path in "/all.prof", f"/..{WORK}/all.prof", f"/source?file={WORK}/all.prof":
            self.assertEqual(self.status_of(path, "localhost"), 404)

    def test_names_what_is_wrong_with_an_address(self):
        for address, cause in {f":{self.port}": "in use", ":65536": "[HOST]:[PORT]",
                               "shop": "[HOST]:[PORT]"}.items():
            with self.assertRaises(subprocess.CalledProcessError) as caught:
                run("pprof", f"--http={address}", *SHOP)
            self.assertIn(cause, caught.exception.stderr)


class Reports(unittest.TestCase):
    def calls(self, *arguments):
        return {f["name"]: f["calls"] for f in report(*arguments)["functions"] if f["calls"]}

    def test_latency_shows_the_usual_and_the_rare_call(self):
        lines = run("pprof", "--latency", "--unit=ms", "slow", "slow.prof").splitlines()
        row = next(line for line in lines if line.endswith(" Serve")).replace("ms", "").split()
        calls, total, mean, median, p99, longest = map(float, row[:-1])
        self.assertEqual(calls, 100)
        self.assertAlmostEqual(mean, total / 100, delta=0.02)
        self.assertTrue(0.9 < median < 100 and 180 < p99 <= longest, row)

    def test_latency_says_how_to_get_timed_calls(self):
        with self.assertRaises(subprocess.CalledProcessError) as caught:
            run("pprof", "--latency", "shop", "plain.prof")
        self.assertIn("CPUPROFILE_TIMING=1", caught.exception.stderr)

    def test_filters_apply_to_calls_along_paths(self):
        self.assertEqual(self.calls("--focus=^Order", *SHOP),
                         dict(Order=100, Price=200, Pack=100, Work=300))
        self.assertEqual(self.calls("--focus=^Price", "--ignore=^Order", *SHOP),
                         dict(Price=70, Work=70))
        edges = {(e["caller"], e["callee"]): e["calls"]
                 for e in report("--focus=^Audit", *SHOP)["edges"]}
        self.assertEqual(edges["Price", "Work"], 70)
        self.assertEqual(edges[None, "IsEven"], 6)  # Folded paths do not tell its callers apart.

    def test_the_value_calls_follows_the_paths_too(self):
        functions = report("--sample_index=calls", "--focus=^Order", *SHOP)["functions"]
        self.assertEqual({f["name"]: f["flat"] for f in functions if f["flat"]},
                         self.calls("--focus=^Order", *SHOP))

    def test_filters_that_paths_cannot_answer_say_so(self):
        for arguments in ["--focus=qsort", *SHOP], ["--focus=^Order", "shop", "plain.prof"]:
            self.assertIn("whole run", run("pprof", "--text", *arguments))
        self.assertEqual(self.calls("--focus=qsort", *SHOP)["Work"], 371)


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    failed = len(result.failures) + len(result.errors)
    print(f"{max(0, result.testsRun - failed)} passed, {failed} failed")
    sys.exit(not result.wasSuccessful())
