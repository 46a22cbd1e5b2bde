"""The timeline, from recording to its text report and its exports."""

import atexit
import functools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from formats import read_speedscope, read_trace

PREFIX = Path(os.environ["TALLY_PREFIX"])
PROGRAMS = Path(__file__).resolve().parent / "programs"
WORK = Path(tempfile.mkdtemp(prefix="tallyprof-test-"))
atexit.register(shutil.rmtree, WORK)
os.environ.update(PATH=f"{PREFIX}/bin:{os.environ['PATH']}", CPATH=f"{PREFIX}/include",
                  LIBRARY_PATH=f"{PREFIX}/lib", LD_LIBRARY_PATH=f"{PREFIX}/lib")
MS = 1_000_000
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def attempt(*words, **env):
    return subprocess.run(words, cwd=WORK, env={**os.environ, **env}, timeout=300,
                          capture_output=True, encoding="utf-8", errors="replace")


def run(*words, **env):
    result = attempt(*words, **env)
    assert result.returncode == 0, result
    return result.stdout


@functools.lru_cache(maxsize=None)
def build(name, has_hooks=True, compiler="gcc"):
    program = f"./{name}-{compiler}-{has_hooks}"
    run(compiler, "-g", "-O0", "-pthread", PROGRAMS / f"{name}.c", "-o", program,
        *(["-finstrument-functions", "-lprofiler"] if has_hooks else []))
    return program


@functools.lru_cache(maxsize=None)
def record(name, *arguments, compiler="gcc"):
    """The profile's name, and the numbers that the program printed."""
    profile = "-".join([name, *arguments, compiler])
    output = attempt(build(name, True, compiler), *arguments, CPUPROFILE=profile,
                     CPUPROFILE_TIMELINE="1").stdout
    return profile, [int(word) for word in output.split()]


@functools.lru_cache(maxsize=None)
def trace(*arguments):
    return read_trace(run("pprof", "--trace_events", *arguments))


def calls(*arguments):
    return [each for each in trace(*arguments) if each.category == "call"]


def paths(*arguments):
    return Counter(";".join(call.path) for call in calls(*arguments))


def only(slices, name):
    [found] = [each for each in slices if each.name == name]
    return found


class SlowCall(unittest.TestCase):
    def setUp(self):
        self.profile, (self.began, self.ended) = record("needle")

    def test_it_is_found_among_twenty_million_with_its_callers_and_its_callee(self):
        self.assertLess((WORK / self.profile).stat().st_size, 10_000_000)
        callee = only(calls(self.profile), "FlushLog")
        self.assertEqual(callee.path, ["main", "Serve", "Handle", "FlushLog"])
        self.assertTrue(80 * MS <= callee.length <= callee.parent.length)
        self.assertAlmostEqual(callee.length, self.ended - self.began, delta=10 * MS)
        self.assertAlmostEqual(callee.start - only(calls(self.profile), "main").start, self.began,
                               delta=10 * MS)
        sleep = sum(min(each.end, callee.end) - max(each.start, callee.start)
                    for each in trace(self.profile)
                    if each.name == "sleep" and "FlushLog" in each.arguments["stack"])
        self.assertGreater(sleep, 40 * MS)

    def test_the_reports_say_what_the_threshold_came_to(self):
        for output in "--timeline", "--latency", "--trace_events":
            number, unit, count = re.search(
                r"every call that lasted ([\d.]+)(\w+) or more \((\d+)\)",
                run("pprof", output, self.profile)).groups()
            self.assertEqual(int(count), len(calls(self.profile)))
            self.assertTrue(100 < int(count) <= 65536 + 4)
            shortest = min(call.length for call in calls(self.profile))
            self.assertGreaterEqual(shortest + 2, 0.99 * float(number) * UNITS[unit])

    def test_the_text_tells_what_it_did(self):
        self.assertRegex(run("pprof", "--timeline", "--nodecount=0", self.profile),
                         r"\n +[\d.]+ms +[\d.]+(ns)? +\S+  Handle < Serve < main, on needle.*"
                         r"\n +in FlushLog [\d.]+ms"
                         r"\n +sampled: sleep for .*FlushLog \(needle.c:\d+\)")

    def test_speedscope_has_it_too(self):
        profiles = read_speedscope(run("pprof", "--speedscope", self.profile))
        rows = next(rows for name, rows in profiles.items() if name.endswith(": calls"))
        self.assertEqual(sorted((path, length) for path, length in rows),
                         sorted((call.path, call.length) for call in calls(self.profile)))

    def test_the_totals_are_those_without_a_timeline(self):
        report = json.loads(run("pprof", "--json", self.profile))
        self.assertEqual((report["sample_type"], report["total_calls"], report["lost"]),
                         ("cpu", 20_000_003, {}))
        samples = read_speedscope(run("pprof", "--speedscope", "--state=running", self.profile))
        sampled = sum(weight for name, rows in samples.items() if name.endswith(": samples")
                      for _, weight in rows)
        unsampled = sum(row["flat"] for row in report["functions"] if "unsampled" in row["name"])
        self.assertTrue(report["total"] - unsampled <= sampled <= report["total"])

    def test_go_s_pprof_reads_the_same_totals(self):
        peer = Path(os.environ.get("TALLY_PEERS", "/nonexistent")) / "bin/go-pprof"
        if not peer.exists():
            self.skipTest("Go's pprof is not there")
        for value in "calls", "cpu", "wall":
            total = json.loads(run("pprof", "--json", f"--sample_index={value}", self.profile))
            self.assertIn(f" of {total['total']}ns total",
                          run(peer, "-top", "-unit=ns", f"-sample_index={value}", self.profile))

    def test_a_symbolized_copy_keeps_it(self):
        for profile in self.profile, record("phases")[0], record("odd_flow", "fibers")[0]:
            run("pprof", "--proto", "--output=copy.pb.gz", profile)
            for output in "--trace_events", "--timeline":
                self.assertEqual(run("pprof", output, "copy.pb.gz"), run("pprof", output, profile))

    def test_clang_gives_the_same(self):
        profile, _ = record("needle", "200000", compiler="clang")
        self.assertEqual(paths(profile)["main;Serve;Handle;FlushLog"], 1)


class OddFlow(unittest.TestCase):
    def paths(self, which):
        return paths(record("odd_flow", which)[0])

    def test_a_fiber_s_calls_are_under_its_own_functions(self):
        self.assertEqual(self.paths("fibers"), {
            "main": 1, "main;Fibers": 1, "First": 1, "First;Turn": 2, "First;Turn;Pause": 2,
            "Second": 1, "Second;Turn": 2, "Second;Turn;Pause": 2})
        read_speedscope(run("pprof", "--speedscope", record("odd_flow", "fibers")[0]))

    def test_longjmp_ends_calls(self):
        self.assertEqual(self.paths("jump")["main;Jump;Middle;Leap;Pause"], 1)

    def test_a_thread_that_exits_leaves_its_calls_unfinished(self):
        pause = only(calls(record("odd_flow", "quit")[0]), "Pause")
        self.assertEqual(pause.path, ["Quitter", "Quit", "Pause"])
        self.assertEqual(["unfinished" in each.arguments for each in (pause, pause.parent)],
                         [False, True])

    def test_no_call_is_lost_to_a_signal(self):
        tiny, alarms = record("odd_flow", "signals")[1]
        found = self.paths("signals")
        self.assertEqual((found["main;Signals;Tiny"], found["OnAlarm;InHandler"]), (tiny, alarms))

    def test_a_hang_shows_though_a_handler_ends_the_program(self):
        self.assertEqual(set(self.paths("timeout")),
                         {"main", "main;Timeout", "main;Timeout;Hang", "OnTimeout"})
        self.assertRegex(run("pprof", "--timeline", record("odd_flow", "timeout")[0]),
                         r"never returned:\n.*\n.* Hang < Timeout < main \(unfinished\)")

    def test_a_call_that_an_exception_has_left_is_no_hang(self):
        (WORK / "thrown.cc").write_text("""
            #include <cstdlib>
            __attribute__((noinline)) void Throw() { throw 1; }
            __attribute__((noinline)) void Parse() { Throw(); }
            int main() { try { Parse(); } catch (int) {} std::exit(0); }""")
        for compiler in "g++", "clang++":
            run(compiler, "-finstrument-functions", "thrown.cc", "-o", "thrown", "-lprofiler")
            run("./thrown", CPUPROFILE=compiler, CPUPROFILE_TIMELINE="1")
            unfinished = [call.name for call in calls(compiler) if "unfinished" in call.arguments]
            self.assertEqual(unfinished, ["main"])

    def test_a_call_that_ends_while_the_profile_is_written_is_there_once(self):
        run(build("odd_flow"), "busy", CPUPROFILE_TIMELINE="1")
        for profile in WORK.glob("busy.?"):
            starts = Counter((call.name, call.start) for call in calls(profile.name))
            self.assertEqual({key for key, count in starts.items() if count > 1 and key[1]}, set())

    def test_thousands_of_threads_share_lanes(self):
        brief = [call for call in calls(record("odd_flow", "crowd")[0]) if call.name == "Brief"]
        self.assertEqual(len(brief), 3000)
        self.assertTrue(900 < sum(call.track == "(later threads)" for call in brief) < 1000)

    def test_a_child_has_only_its_own_and_a_sum_has_both_in_order(self):
        parent = record("odd_flow", "fork")[0]
        [child] = [path.name for path in WORK.glob(f"{parent}_*")]
        self.assertEqual(set(paths(child)),
                         {"main", "main;Fork", "main;Fork;InChild", "main;Fork;InChild;Pause"})
        self.assertEqual(paths(child, child), paths(child) + paths(child))
        for call in calls(child):
            self.assertLessEqual(call.arguments["without_hooks_ns"], call.length + 1)
        for both in calls(parent, child), calls(child, parent):
            self.assertLess(only(both, "InParent").end, only(both, "InChild").start)
        self.assertIn("give no base",
                      attempt("pprof", "--timeline", f"--base={parent}", child).stderr)

    def test_each_profile_of_a_process_has_its_own(self):
        run(build("odd_flow"), "twice", CPUPROFILE_TIMELINE="1")
        self.assertEqual(paths("second"), {"main": 1, "main;Twice": 1, "main;Twice;InChild": 2,
                                           "main;Twice;InChild;Pause": 2})
        self.assertEqual(paths("first")["main;Twice;InParent;Pause"], 1)


class Waiting(unittest.TestCase):
    def test_a_program_without_hooks_has_samples_and_lock_waits_in_their_order(self):
        result = attempt("tallyprof", "--timeline", "-o", "plain", "--", build("phases", False))
        self.assertRegex(result.stderr, r"(?s)Calls need -finstrument-functions.*gate, in Enter")
        self.assertRegex(run("pprof", "--timeline", "plain"), r"~\S+ +\S+  sleep, in .* < Nap \(")
        slices = trace("plain")
        self.assertEqual(calls("plain"), [])
        wait = only(slices, "gate")
        self.assertGreater(wait.length, 200 * MS)
        self.assertIn('w"<b>\\', wait.track)
        for name, start, end in ("Parse", 0, wait.start), ("Render", wait.end, 1e18):
            found = [each for each in slices if each.name == name]
            inside = sum(max(0, min(each.end, end) - max(each.start, start)) for each in found)
            self.assertGreater(inside, max(150 * MS, 0.8 * sum(each.length for each in found)))

    def test_a_deadlock_shows_what_was_going_on_at_the_end(self):
        profile, _ = record("phases", "hang")
        enter, wait = only(calls(profile), "Enter"), only(trace(profile), "gate")
        self.assertEqual(enter.path, ["Work", "Enter"])
        self.assertTrue(enter.arguments["unfinished"] and wait.arguments["unfinished"])
        self.assertAlmostEqual(enter.start, wait.start, delta=50 * MS)
        self.assertGreater(wait.length, 200 * MS)

    def test_filters_choose_calls_by_their_callers(self):
        profile, _ = record("phases")
        for option, expected in {
            "--focus=Enter": {"Work", "Work;Enter"},
            "--ignore=Work": {"main", "main;Nap"},
            "--hide=^(Work|main)$": {"Parse", "Enter", "Render", "Nap"},
            "--show_from=Nap": {"Nap"},
            "--prune_from=Work": {"main", "main;Nap", "Work"},
            "--tagignore=<b>": {"main", "main;Nap"},
        }.items():
            self.assertEqual(set(paths(option, profile)), expected, option)

    def test_each_part_can_be_turned_off(self):
        for variable, category in ("TIMING", "call"), ("CONTENTION", "lock"):
            run(build("phases"), CPUPROFILE=variable, CPUPROFILE_TIMELINE=" Yes\r",
                **{f"CPUPROFILE_{variable}": "0"})
            categories = {each.category for each in trace(variable)}
            self.assertEqual({"call", "lock", "state"} - categories, {category})


class OtherProfiles(unittest.TestCase):
    def test_the_outputs_say_how_to_get_a_timeline(self):
        run(build("needle"), "10", CPUPROFILE="none")
        for output in "--timeline", "--trace_events":
            result = attempt("pprof", output, "none")
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("CPUPROFILE_TIMELINE=1", result.stderr)
        for option in "--heap", "--leaks":
            self.assertIn("--timeline", attempt("tallyprof", "--timeline", option, "true").stderr)

    def test_speedscope_takes_any_profile_s_stacks_and_names_stay_text(self):
        name = '"},</script>\\n $(id) 世界'
        (WORK / "stacks").write_text(f"main;{name} 3\nmain 2\n", encoding="utf-8")
        self.assertEqual(read_speedscope(run("pprof", "--speedscope", "stacks")),
                         {"samples": [(["main", name], 3), (["main"], 2)]})
        (WORK / "fewer").write_text("main 1\n")
        self.assertIn("--drop_negative",
                      attempt("pprof", "--speedscope", "--diff_base=stacks", "fewer").stderr)

    def test_a_damaged_timeline_gives_a_sound_trace_or_an_error(self):
        whole = (WORK / record("odd_flow", "fibers")[0]).read_bytes()
        events = whole.index(b"\xa2\x06"), whole.rindex(b"\xba\x06")  # The fields 100 and 103.
        chance, verdicts = random.Random(1), Counter()
        for _ in range(150):
            damaged = bytearray(whole)
            for _ in range(chance.randint(1, 3)):
                damaged[chance.randrange(*events)] ^= 1 << chance.randrange(7)
            (WORK / "damaged").write_bytes(damaged)
            result = attempt("pprof", "--trace_events", "--symbolize=none", "damaged")
            verdicts[result.returncode] += 1
            if result.returncode == 0:
                read_trace(result.stdout)
                read_speedscope(run("pprof", "--speedscope", "--symbolize=none", "damaged"))
        self.assertEqual(set(verdicts), {0, 1})


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    failed = len(result.failures) + len(result.errors)
    print(f"{max(0, result.testsRun - failed - len(result.skipped))} passed, {failed} failed")
    sys.exit(not result.wasSuccessful())
