"""The page, in Chromium, shows the figures of the other outputs."""

import copy
import re
import shutil
import unittest
from os.path import basename
from pathlib import Path

import outputs
import sums
from case_test import CaseTest, only
from cases import THREADS

SCRIPT = Path(__file__).with_name("read_page.js").read_text()
COLUMNS = {"Total": "cum", "Calls": "calls", "Calls before": "base calls",
           "Library calls": "library calls"}


def number(text):
    """A figure of the page; from `BEFORE → AFTER`, the change."""
    text = re.sub(r"[, ]|calls?", "", text)
    if "→" in text:
        before, after = map(int, text.split("→"))
        return after - before
    return 0 if "unchanged" in text else outputs.number(text.replace("–", "-") or ".")


def read_table(page):
    figures = sums.new_figures()
    titles, *rows = page["table"] or [[]]
    for row in rows:
        figures["flat"][row[0],] = number(row[1])
        for title, cell in zip(titles, row):
            if title in COLUMNS:
                figures[COLUMNS[title]][row[0],] = number(cell)
    return figures


def read_panels(page, side):
    figures = sums.new_figures()
    for name, shown in page["functions"].items():
        for table, kind in (side, "edge"), ("sites", "site"):
            titles, *rows = shown[table] or [[]]
            for label, *cells in rows:
                if site := re.fullmatch(r"([^:]+):?(\d*) (fn\d+)", label):
                    key = site[3], site[1], int(site[2] or 0), name
                elif label == "unknown caller":
                    figures["calls from unknown"][name,] = number(cells[0])
                    continue
                elif re.match(r"fn|\[", label):
                    key = (label, name) if side == "callers" else (name, label)
                else:
                    continue
                for title, cell in zip(titles[1:], cells):
                    figures[kind if title == "Total" else f"{kind} calls"][key] = number(cell)
    return figures


def read_sources(page):
    figures = sums.new_figures()
    for name, shown in page["functions"].items():
        place = file = None
        for row in shown["source"] or []:
            if row[2:3] == ["Line"]:
                file = basename(row[3])
            elif len(row) == 4:
                place = name, file, int(row[2].replace("?", "0"))
                figures["line flat"][place], figures["line cum"][place] = map(number, row[:2])
            elif site := re.fullmatch(r"↳ (.*): (.*)", row[1]):
                for figure in re.split(r", (?!unchanged)", site[1]):
                    kind = "site calls" if "call" in figure else "site"
                    figures[kind][(*place, site[2])] = number(figure)
    return figures


def read_graph(page):
    figures = sums.new_figures()
    for name, *lines in page["nodes"]:
        for line in lines:
            if value := re.fullmatch(r"(.*) of (.*) \(.*\)", line):
                figures["flat"][name,], figures["cum"][name,] = map(number, value.groups())
            elif line.startswith("itself: "):
                figures["edge calls"][name, name] = number(line.split(": ")[1])
            elif line[0].isdigit():
                figures["calls"][name,] = number(line)
    for caller, callee, lines in page["edges"]:
        for line in lines:
            figures["edge calls" if "call" in line else "edge"][caller, callee] = number(line)
    return figures


@unittest.skipUnless(shutil.which("chromedriver"), "for lack of chromedriver")
class Page(CaseTest):
    SEEDS = 10

    @classmethod
    def setUpClass(cls):
        from browser import start_browser
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def test_it_agrees(self):
        self.for_each_case(self.check_as_opened, self.check_controls)

    def check_as_opened(self, case, expected):
        self.report("--html", "--output=page.html")
        self.browser.get(f"file://{case.folder}/page.html")
        self.check(self.browser.execute_script(SCRIPT, {}), case, expected)

    def check_controls(self, case, _):
        """They give what --sample_index, --tagfocus and --own do."""
        chosen = copy.copy(case)
        chosen.value = "samples" if case.value == "wall" else "wall"
        state = dict(value=chosen.value, own="0" if "own" in case.filters else "1")
        chosen.filters = {name: value for name, value in case.filters.items() if name != "own"}
        active = [name for name in THREADS if any(each.thread == name for each in case.samples)]
        if active and not {"tagfocus", "tagignore"} & set(case.filters):
            state["thread"] = case.random.choice(active)
            chosen.filters["tagfocus"] = f"thread={state['thread']}"
        page = self.browser.execute_script(SCRIPT, state)
        if page["isOwn"]:
            chosen.filters["own"] = True
        self.check(page, chosen, self.expected_figures(chosen))

    def check(self, page, case, expected):
        self.assertEqual(self.browser.get_log("browser"), [])
        # It also has the functions of a comparison that did not change.
        names = {name for (name,) in expected["rows"]}

        def of_changed(figures, kind):
            return only(figures, kind, lambda key: set(sums.functions_in(kind, key)) <= names)

        def is_withheld(edge):
            """The plain sums cannot tell whether its sites reach across uncounted code."""
            return (expected["edge calls"].get(edge) is None and
                    expected["calls from unknown"].get(edge[1:]) is not None)

        def check_shown(figures, *kinds):
            """Those of them that are displayed at all."""
            figures.update(only(figures, "site", lambda site: not is_withheld(site[::3])))
            for kind in kinds:
                shown = only(of_changed(figures, kind), kind,
                             lambda key, kind=kind: figures[kind][key] is not None)
                self.assertAgree(shown, only(expected, kind, shown[kind].__contains__), kind)

        table = read_table(page)
        if case.value == "calls":
            self.assertAgree(table, expected, "flat", "calls")
        else:
            self.assertAgree(table, expected, "flat", "cum", "calls", "library calls")
            self.assertAgree(of_changed(table, "base calls"), expected, "base calls")

        for side in "callers", "callees":
            panels = read_panels(page, side)
            self.assertAgree(of_changed(panels, "edge calls"), expected, "edge calls")
            check_shown(panels, "site calls", "calls from unknown")
            if case.value != "calls":
                check_shown(panels, "edge", "site")
                self.assertLessEqual({edge for edge, value in expected["edge"].items() if value},
                                     set(panels["edge"]))

        sources = read_sources(page)
        listed = {name for name in names if page["functions"][name]["source"]}
        for kind in ["line cum", "site calls"] + ["line flat"] * (case.value != "calls"):
            self.assertAgree(of_changed(sources, kind),
                             only(expected, kind, lambda key: key[0] in listed), kind)
        if case.value != "calls":
            check_shown(sources, "site")
        check_shown(read_graph(page), "flat", "cum", "calls", "edge", "edge calls")
        self.assertAgree(outputs.sum_stacks(page["stacks"]), expected,
                         *["flat"] if case.value == "calls" else ["flat", "cum", "direct edge"])
