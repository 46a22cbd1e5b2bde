"""What call paths and timed calls add to counting, beside uftrace."""

import re
import shutil

from harness import HERE, WORKLOADS, Bench, Command, Words, print_table, verdict
from suites.counting import HOOKS, PROFILE, SHORT_RUN


def measure_workload(bench: Bench, source: str) -> None:
    counted = bench.workload(source, "counted", [*HOOKS, *bench.library("profiler")])
    times = bench.compare({
        setting: Command([counted], {**PROFILE, f"CPUPROFILE_{setting}": "1"})
        for setting in ("NOTHING", "CONTEXTS")})
    ratio = times["CONTEXTS"].cpu / times["NOTHING"].cpu
    rows: list[list[str | float]] = [
        ["CPUPROFILE_CONTEXTS, x counting", ratio, verdict(ratio, 1.4)]]

    timed = {**PROFILE, "CPUPROFILE_TIMING": "1"}
    short = bench.compare({
        "uftrace": Command(["uftrace", "record", "--no-libcall",
                            bench.workload(source, "hooks", HOOKS), SHORT_RUN]),
        "timing": Command([counted, SHORT_RUN], timed),
    }, runs=2)
    for trace in bench.work.glob("uftrace.data*"):
        shutil.rmtree(trace)
    ratio = short["timing"].cpu / short["uftrace"].cpu
    rows.append(["CPUPROFILE_TIMING, x uftrace record", ratio, verdict(ratio, 0.5)])
    profile = bench.work / PROFILE["CPUPROFILE"]
    short_size = profile.stat().st_size
    bench.measure(Command([counted], timed))
    growth = profile.stat().st_size / short_size
    rows.append(["its file after ten times the calls, x", growth, ""])
    print_table(f"{source}: details", ["Figure", "Ratio", "Target"], rows)


def first_number(bench: Bench, command: Command) -> int:
    """The first that the program prints, in the run where it is least."""
    outputs = (bench.measure(command).output for _ in range(bench.runs))
    return min(int(re.findall(r"^\d+", output, re.M)[0]) for output in outputs)


def measure_snapshots(bench: Bench) -> list[str | float]:
    program = bench.compile("many-edges", ["gcc", *HOOKS, HERE / "workloads/many_edges.c",
                                           *bench.library("profiler")])
    settings = {**PROFILE, "CPUPROFILE_CONTEXTS": "1", "CPUPROFILE_INTERVAL": "1"}
    stop = first_number(bench, Command([program], settings)) / 1000
    return ["ms that a snapshot of 16,000 edges and their paths stops a thread", stop,
            verdict(stop, 10)]


def measure_plugins(bench: Bench) -> list[list[str | float]]:
    source: Words = ["gcc", "-O2", *HOOKS, HERE / "workloads/plugins.c"]
    bench.compile("plugin.so", [*source, "-shared", "-fPIC", "-DPLUGIN",
                                "-Wl,--build-id=0x0123456789abcdef"])
    host = bench.compile("plugin-host", [*source, "-ldl", *bench.library("profiler")])
    rows: list[list[str | float]] = []
    for naming in "absolute", "relative", "same":
        few, many = (first_number(bench, Command([host, naming, count], PROFILE))
                     for count in ("1000", "5000"))
        ratio = many / few
        rows.append([f"5,000 plugins, x 1,000; names: {naming}", ratio, verdict(ratio, 6)])
    return rows


def measure_hard_cases(bench: Bench) -> None:
    source: Words = ["gcc", "-O2", "-g", *HOOKS, HERE / "workloads/hard_cases.c"]
    empty = bench.compile("hard-hooks", source)
    counted = bench.compile("hard-counted", [*source, *bench.library("profiler")])
    rows: list[list[str | float]] = []

    for case, event, limit in (("fibers", "switch of fibers", 150),
                               ("crowd", "switch among 10,000 fibers", 0),
                               ("signals", "signal", 1000)):
        floor, ours = bench.compare({"empty": Command([empty, case]),
                                     "ours": Command([counted, case], PROFILE)}).values()
        added = (ours.cpu - floor.cpu) * 1e9 / int(floor.output)
        rows.append([f"ns that counting adds to a {event}", f"{added:.0f}",
                     verdict(added, limit) if limit else ""])

    def nested_nanoseconds() -> float:
        bench.measure(Command([counted, "nested"], {**PROFILE, "CPUPROFILE_TIMING": "1"}))
        report = bench.report("--sample_index=elapsed", PROFILE["CPUPROFILE"])
        functions = {function["name"]: function for function in report["functions"]}
        return float(functions["nested"]["flat"] / functions["count"]["calls"])

    rows.append(["ns that an empty call adds to its timed caller",
                 f"{min(nested_nanoseconds() for _ in range(bench.runs)):.0f}", ""])

    paths = bench.measure(Command([counted, "paths"], {**PROFILE, "CPUPROFILE_CONTEXTS": "1"}))
    rows.append(["peak MB for each million paths",
                 f"{paths.peak_mb * 1e6 / int(paths.output.split()[-1]):.0f}", ""])
    print_table("Hard cases", ["Figure", "Value", "Target"],
                [*rows, measure_snapshots(bench), *measure_plugins(bench)])


def run(bench: Bench) -> None:
    for source in WORKLOADS:
        measure_workload(bench, source)
    measure_hard_cases(bench)
