"""Every output has the same figure for a function, an edge and a line, and it is the right one."""

import subprocess

import outputs
import sums
from case_test import CaseTest, only
from cases import MILLISECOND, entry_of

FUNCTIONS = ["flat", "cum", "calls"]
EDGES = ["edge", "edge calls"]
HIDING = {"hide", "show", "own"}


class Outputs(CaseTest):
    SEEDS = 50

    def test_all_agree(self):
        self.for_each_case(self.check_sums, self.check_tables, self.check_times_per_call,
                           self.check_trees, self.check_list, self.check_dot, self.check_callgrind,
                           self.check_stacks, self.check_round_trips)

    def check_sums(self, case, expected):
        report = outputs.read_json(self.report("--json"))
        self.assertEqual(report["total"][()], sums.total(case))
        self.assertAgree(report, expected, "flat", "cum", "edge")
        calls = sums.call_sums(case)
        self.assertAgree(report, calls, "total calls")
        shown = report["cum"] if {"focus", "ignore"} & set(case.filters) else calls["calls"]
        self.assertAgree(report, only(calls, "calls", shown.__contains__), "calls")

        exact = {edge for edge, count in report["edge calls"].items() if count is not None}
        if not HIDING & set(case.filters):
            self.assertAgree(report, only(calls, "edge calls", exact.__contains__), "edge calls")
            self.assertAgree(report, only(calls, "site calls", lambda site: site[::3] in exact),
                             "site calls")
            for (caller, callee), count in calls["edge calls"].items():
                if count and {(caller,), (callee,)} <= set(report["cum"]):
                    is_doubtful = report["calls from unknown"][callee,] is not None
                    self.assertTrue(is_doubtful or (caller, callee) in exact, (caller, callee))
        by_site = sums.new_figures()
        for site, count in report["site calls"].items():
            by_site["edge calls"][site[::3]] += count
        self.assertAgree(by_site, report, "edge calls")
        if case.has_calls and list(case.filters) == ["own"]:
            self.assertEqual(sum(count or 0 for kind in ("calls", "library calls")
                                 for count in report[kind].values()), report["total calls"][()])

    def check_tables(self, case, expected):
        columns = [*FUNCTIONS, "library calls", "base calls"]
        self.assertAgree(outputs.read_table(self.report("--top")), expected, *columns)
        self.assertAgree(outputs.read_table(self.report("--text"), keeps_marks=True),
                         expected if case.has_calls else sums.classic_sums(case), *columns)
        self.assertAgree(outputs.read_table_of_lines(self.report("--top", "--lines")),
                         {kind: expected[f"every {kind}"] for kind in ("line flat", "line cum")},
                         "line flat", "line cum")

    def check_times_per_call(self, case, expected):
        if not case.has_calls or case.comparison or case.value == "calls":
            return
        table, whole = outputs.read_table(self.report("--text")), sums.whole_run_sums(case)
        unit = 10 * MILLISECOND if case.value == "samples" else 1
        for key, calls in expected["calls"].items():
            for kind in ("flat", "cum") if calls else ():
                exact = whole[kind][key] * unit / calls
                self.assertAlmostEqual(table[f"{kind} per call"][key], exact, delta=exact / 190,
                                       msg=(kind, key))

    def check_trees(self, case, expected):
        tree, peek = self.report("--tree"), self.report("--peek=.")
        self.assertAgree(outputs.read_tree(tree, "callers"), expected, "calls from unknown")
        for side in "callers", "callees":
            self.assertAgree(outputs.read_tree(tree, side), expected, *FUNCTIONS, *EDGES)
            peeked = outputs.read_tree(peek, side)
            self.assertAgree(peeked, expected, *FUNCTIONS, *EDGES)
            self.assertAgree(peeked, only(expected, "site calls", lambda site: site[2] != 0),
                             "site calls")
            if case.value != "calls":
                self.assertAgree(peeked, only(expected, "site", peeked["site"].__contains__),
                                 "site")

    def check_list(self, case, expected):
        listed = outputs.read_list(self.report("--list=."))
        self.assertAgree(listed, expected, "cum", "calls", "site calls")
        self.assertAgree(listed, only(expected, "line cum", lambda line: line[1]), "line cum")
        flats = expected if case.has_calls else sums.classic_list_sums(case)
        self.assertAgree(listed, only(flats, "flat", expected["rows"].__contains__), "flat")
        self.assertAgree(
            listed, only(flats, "line flat", lambda line: line[1] and line[:1] in expected["rows"]),
            "line flat")

    def check_dot(self, case, expected):
        try:
            drawn = outputs.read_dot(self.report("--dot"))
        except subprocess.CalledProcessError as error:
            self.assertIn("No nodes to print", error.stderr)
            drawn = sums.new_figures()
        if not case.has_calls:
            expected = sums.classic_sums(case)
            nodes = set(drawn["cum"])
            expected.update(only(expected, "edge", lambda edge: set(zip(edge)) <= nodes))
        self.assertAgree(drawn, expected, *FUNCTIONS, *EDGES)

    def check_callgrind(self, case, expected):
        written = outputs.read_callgrind(self.report("--callgrind"))
        self.assertAgree(written, expected, "flat")
        # It has one file for a function, so a line of another counts on the function's first.
        homes = {function.name: sums.place_of(entry_of(function)) for function in case.functions}
        moved = sums.new_figures()
        for kind in "line flat", "site calls":
            for key, value in expected[kind].items():
                home = homes[key[0]] if key[1] == "included.inc" else key[:3]
                moved[kind][home + key[3:]] += value
        self.assertAgree(written, moved, "line flat")
        if case.value != "calls":
            self.assertAgree(written, only(sums.callgrind_sums(case), "edge",
                                           lambda edge: set(zip(edge)) <= expected["rows"]),
                             "edge")
        if case.comparison:
            return  # Its counts have no sign.
        if "noinlines" in case.filters:
            # Time then passes along edges that no call took, and the format demands a count.
            for (caller, callee), stand_ins in written["edge calls"].items():
                if expected["edge calls"].get((caller, callee)) is None:
                    excess = written["calls"][callee,] - (expected["calls"][callee,] or 0)
                    written["calls"][callee,] -= min(stand_ins, max(excess, 0))
        for kind in "calls", "edge calls":
            known = only(expected, kind, lambda key, kind=kind: expected[kind][key] is not None)
            self.assertAgree(only(written, kind, known[kind].__contains__), known, kind)
        counted = only(written, "site calls", lambda site: expected["edge calls"][site[::3]])
        self.assertAgree(counted, moved, "site calls")

    def check_stacks(self, case, expected):
        kinds = ["flat"] if case.value == "calls" else ["flat", "cum", "direct edge"]
        self.assertAgree(outputs.read_collapsed(self.report("--collapsed")), expected, *kinds)
        self.assertAgree(outputs.read_traces(self.report("--traces")), expected, *kinds)

    def check_round_trips(self, case, expected):
        value = f"--sample_index={case.value}"
        self.pprof("--proto", "--output=whole.gz", *case.input_arguments())
        whole = outputs.read_json(self.pprof("--json", value, *case.filter_arguments(), "whole.gz"))
        self.assertAgree(whole, expected, *whole)

        self.report("--proto", "--output=filtered.gz")
        filtered = outputs.read_json(self.pprof("--json", "filtered.gz"))
        if case.value != "calls":
            self.assertAgree(filtered, expected, "flat", "cum")
        self.assertAgree(only(filtered, "calls", expected["rows"].__contains__), expected, "calls")
