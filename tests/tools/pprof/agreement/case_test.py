"""What the tests of random cases share. SEEDS=FIRST:END in the environment chooses other seeds."""

import os
import subprocess
import tempfile
import unittest

import outputs
import sums
from cases import Case
from encoding import write_files

PPROF = f"{os.environ['TALLY_PREFIX']}/bin/pprof"


def only(figures, kind, is_kept):
    return {kind: {key: value for key, value in figures[kind].items() if is_kept(key)}}


class CaseTest(unittest.TestCase):
    SEEDS = 0
    maxDiff = None

    def for_each_case(self, *checks):
        for seed in range(*map(int, os.environ.get("SEEDS", str(self.SEEDS)).split(":"))):
            with tempfile.TemporaryDirectory(prefix="tallyprof-test-") as folder:
                self.case = Case(seed, folder)
                write_files(self.case)
                expected = self.expected_figures(self.case)
                for check in checks:
                    with self.subTest(check.__name__, seed=seed, arguments=self.case.arguments()):
                        check(self.case, expected)

    def pprof(self, *arguments):
        return subprocess.run([PPROF, *arguments], cwd=self.case.folder, check=True, timeout=60,
                              capture_output=True, text=True).stdout

    def report(self, *output):
        return self.pprof(*output, "--trim=false", "--unit=ms", *self.case.arguments())

    def expected_figures(self, case):
        """The plain sums of the value, and the figures of --json for what has none."""
        figures = outputs.read_json(self.pprof("--json", *case.arguments()))
        if case.value == "calls":
            lines = outputs.read_table_of_lines(
                self.pprof("--top", "--lines", "--trim=false", *case.arguments()))
        else:
            counted = {edge for edge, calls in figures["edge calls"].items() if calls is not None}
            # An edge whose count is withheld as a mere part may have been counted or not.
            direct = sums.value_sums(case, set())["edge"]
            counted |= {edge for edge, value in figures["edge"].items()
                        if figures["calls from unknown"][edge[1:]] is not None and
                        value != direct[edge]}
            lines = sums.value_sums(case, counted)
        # In a comparison, a function whose figures cancel out has no row, edges or lines.
        figures["rows"] = set(figures["cum"])
        names = {name for (name,) in figures["rows"]}
        for kind, table in lines.items():
            figures[f"every {kind}"] = figures[kind] = table
            if kind in ("edge", "site", "line flat", "line cum"):
                figures.update(only(lines, kind, lambda key, kind=kind:
                                    set(sums.functions_in(kind, key)) <= names))
        return figures

    def assertAgree(self, found, expected, *kinds):
        """An output may leave out a figure that is 0."""
        for kind in kinds:
            self.assertEqual({key: value for key, value in found[kind].items() if value},
                             {key: value for key, value in expected[kind].items() if value}, kind)
