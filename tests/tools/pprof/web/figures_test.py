"""That each figure on the page is right, and says what it is."""

import re

from page_case import (BUILD, INDEX, PROGRAMS, SERVICE, SERVICE_DOUBLED, SHOP, WORK, PageTest,
                       browser, report, run)
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select


def milliseconds(text):
    number, unit = text.replace(",", "").split()
    return float(number) * {"µs": 0.001, "ms": 1, "s": 1000}[unit]


class Lines(PageTest):
    def test_each_call_has_its_callees_wall_time_on_its_own_line(self):
        self.open(*SERVICE, state="view=source&fn=Handle&value=wall")
        totals = {row[3].strip(): row[1] for row in self.rows("#source") if len(row) == 4}
        functions = {f["name"]: f["cum"] / 1e6
                     for f in report("--sample_index=wall", *SERVICE)["functions"]}
        for line, callee in ("ReadRequest();", "ReadRequest"), ("AwaitStore();", "AwaitStore"):
            self.assertAlmostEqual(milliseconds(totals[line]) / functions[callee], 1, delta=0.02)

    def test_counts_are_by_call_site_in_the_source_and_the_panel(self):
        self.open(*SERVICE, state="fn=Hash&value=calls")
        source = (PROGRAMS / "service.c").read_text().splitlines()
        once, thrice = (next(number for number, line in enumerate(source, 1) if line.endswith(word))
                        for word in ("// once", "// thrice"))
        self.assertEqual(self.column("#sites", 1),
                         {f"service.c:{thrice} Handle": "60", f"service.c:{once} Handle": "20"})
        self.find("#sites tr.link").click()
        self.assertIn("// thrice", self.find("#source [aria-selected]").text)
        self.assertEqual(self.find("#source [aria-selected] + tr").text, "↳ 60 calls: Hash")

    def test_a_call_without_a_count_still_shows_its_time_on_its_line(self):
        self.open(*INDEX, state="view=source&fn=main")
        self.assertRegex(self.find("#source .hottest + tr").text,
                         r"^↳ unknown calls, [\d.]+ m?s: Build$")
        self.find("#source .hottest + tr button").click()
        self.assertEqual(list(self.column("#sites", 1).values()), ["unknown"])

    def test_an_edit_between_two_builds_changes_no_other_line(self):
        text = (PROGRAMS / "shop.c").read_text()
        for name, source in ("old", text), ("new", "// A comment.\n" * 3 + text):
            (WORK / "edited.c").write_text(source)
            run(*BUILD, "edited.c", "-o", "edited", "-lprofiler")
            run("./edited", "30", CPUPROFILE=f"{name}.prof")
            run("pprof", "--proto", f"--output={name}.pb.gz", "edited", f"{name}.prof")
        self.open("--diff_base=old.pb.gz", "new.pb.gz", state="view=source&fn=Work")
        self.assertIn("matched as wholes", self.find("#notes").text)
        changes = [milliseconds(row[1]) for row in self.rows("#source") if len(row) == 4 and row[1]]
        old, new = (next(f["cum"] for f in report(f"{name}.pb.gz")["functions"]
                         if f["name"] == "Work") for name in ("old", "new"))
        self.assertEqual([change for change in changes if change],
                         [(new - old) / 1e6] if new != old else [])


class Calls(PageTest):
    def statuses_down_from(self, name, steps):
        self.press("/", f"^{name}$", Keys.ENTER)
        statuses = []
        for _ in range(steps):
            statuses.append(self.status())
            self.press(Keys.DOWN)
        return statuses

    def test_frames_that_share_a_folded_path_claim_no_count(self):
        self.open(*SERVICE, state="thread=worker")
        on_path = self.script("""const {slice} = currentScene(), found = [];
            const tree = new FlameTree(slice.rows, false);
            const paths = new PathCalls(tree, slice, slice.withValue('path_calls'));
            const visit = (box) => tree.children(box).forEach((child) => {
              found.push([data.functions[child.fn].name, paths.of(child)?.calls ?? null]);
              visit(child);
            });
            visit(tree.root);
            return found""")
        self.assertGreater(on_path.count(["Visit", None]), 1)
        self.assertEqual({calls for name, calls in on_path if name in ("Visit", "Walk")}, {None})
        self.assertIn(["Hash", 80], on_path)
        self.assertRegex(self.statuses_down_from("Visit", 1)[0],
                         r"^Visit: [^;]*; 80 calls from all callers$")
        self.press(Keys.ESCAPE)
        self.assertIn("20 calls on this path", self.statuses_down_from("Handle", 1)[0])

    def test_the_value_calls_has_one_total(self):
        self.open(*SERVICE, state="value=calls&fn=Handle")
        self.assertEqual(set(re.findall(r"\d[\d,]*", self.find("#status").text)), {"20"})
        texts = [text for text, _ in self.painted()]
        self.assertEqual(texts[texts.index("Handle") + 1], "20 calls")
        self.assertEqual(list(self.figures().values()), ["20"])
        self.press("2")
        self.assertEqual(self.column("#table", 1)["Handle"], "20")
        self.assertNotIn("Total", self.texts("#table th"))

    def test_each_value_is_explained(self):
        self.open(*SERVICE)
        for value in self.texts("#value option"):
            Select(self.find("#value")).select_by_value(value)
            self.assertRegex(self.find("#meaning").text, f"^{value}: \\w+ \\w+")
            self.assertEqual("exact" in self.find("#meaning").text, value.endswith("calls"))

    def test_a_time_stands_once_among_the_callers(self):
        for function in "main", "Compare":
            self.open(*SHOP, state=f"fn={function}")
            times = [time for time in self.column("#callers", 2).values() if time != "–"]
            self.assertEqual(len(self.rows("#callers")), 2)
            self.assertEqual(times, [list(self.figures().values())[1]])

    def test_unknown_callers_are_explained(self):
        self.open(*INDEX, state="fn=Build")
        peek = run("pprof", "--peek=^Build$", *INDEX)
        note = next(line for line in peek.splitlines() if line.startswith("The caller of"))
        self.assertIn(note, self.texts("#notes li"))
        self.assertEqual(self.column("#callers", 1), {"main": "unknown", "unknown caller": "100"})
        self.assertIn("The caller of 100 calls is unknown", self.find("aside").text)

    def test_cpu_and_elapsed_time_are_labelled(self):
        self.open("--focus=Walk", *SERVICE, state="fn=Spin")
        self.assertRegex(self.find("#figures h3").text, "^cpu .*computing")
        self.assertRegex(self.find("#latency h3").text, "^Elapsed time of 191 timed calls")
        self.assertNotIn("Total", self.figures("#latency"))
        self.assertIn("--focus", self.find("#latency").text)
        self.open(*SERVICE, state="fn=Spin")
        self.assertNotIn("--focus", self.find("#latency").text)


class Comparisons(PageTest):
    def test_a_thread_is_compared_with_its_own_base(self):
        self.open(*SERVICE_DOUBLED, state="thread=worker&value=calls")
        self.assertRegex(self.find("#summary").text, r"\(\+99\.\d%\)")
        self.assertIn("worker (+100%)", self.texts("#thread option"))

    def test_unchanged_calls_show_before_and_after_and_their_callers(self):
        for value in "cpu", "calls":
            self.open(*SERVICE_DOUBLED, state=f"fn=Digest&value={value}")
            figures = self.figures()
            self.assertEqual((figures["Calls before"], figures["Calls after"]), ("30", "30"))
            self.assertEqual(self.column("#callers", 1), {"Index": "30 → 30"})
            self.assertIn("30 calls, unchanged", self.find("#status").text)
            self.press("3")
            self.assertIn("30 calls, unchanged", self.find(".node.selected").text)


class OwnCode(PageTest):
    def test_the_switch_charges_libraries_to_the_users_functions_and_is_in_the_link(self):
        self.open(*INDEX, state="view=table")
        summary = self.find("#summary").text
        self.assertTrue(any(name.startswith("std::") for name in self.column("#table", 0)))
        self.find("#own").click()
        browser.refresh()
        self.assertEqual(self.state()["own"], "1")
        self.assertEqual(self.find("#summary").text, summary)
        self.assertCountEqual(self.column("#table", 0),
                              [f["name"] for f in report("--own", *INDEX)["functions"]])
        self.assertIn("Library calls", self.texts("#table th"))

    def test_calls_with_and_without_library_calls_are_labelled(self):
        self.open("--own", *INDEX, state="value=calls&fn=Rank")
        rank = next(f for f in report("--own", "--sample_index=calls", *INDEX)["functions"]
                    if f["name"] == "Rank")
        both, library = f"{rank['flat']:,}", f"{rank['library_calls']:,}"
        self.assertRegex(self.status(), f"^Rank: {both} .* with library calls; 100 calls from all")
        self.assertEqual({title.split(",")[0]: text for title, text in self.figures().items()},
                         {"With library calls": both, "Calls": "100", "Library calls": library})
        self.press("2")
        self.assertEqual(self.texts("#table th")[1::2], ["With library calls", "Calls"])
        self.assertEqual(self.texts("#table [aria-selected] td")[1::2], [both, "100"])

    def test_the_option_turns_the_switch_on(self):
        self.open("--own", *SHOP, state="view=table")
        self.assertEqual(self.find("#own").get_attribute("aria-pressed"), "true")
        self.assertNotIn("__libc_start", self.find("#table").text)
        self.press("o")
        self.assertEqual(self.state()["own"], "0")
        self.assertIn("__libc_start", self.find("#table").text)


class Search(PageTest):
    def found(self, text):
        self.script("update({search: arguments[0]})", text)
        return self.script("const {slice, matches} = currentScene();"
                           "return slice.shown.filter((fn) => matches[fn])"
                           ".map((fn) => data.functions[fn].fullName)")

    def test_text_is_sought_as_it_stands_before_it_is_a_pattern(self):
        self.open(*INDEX, state="view=table")
        for text in "operator()", "operator*", "operator|":
            names = self.found(text)
            self.assertTrue(any(name.startswith(f"Score::{text}") for name in names), names)
            self.assertEqual([name for name in names if text not in name], [])
        self.assertEqual(self.found("operator^"), [])
        self.assertEqual(len(self.found(r"^Score::operator(\*|-)$")), 2)

    def test_signatures_are_searched(self):
        self.open(*INDEX, state="view=table")
        self.assertEqual([name[:5] for name in self.found("&, unsigned short)")], ["Rank("])
