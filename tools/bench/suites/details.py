"""What wall time, call paths and timed calls add to counting, beside uftrace."""

import shutil

from harness import WORKLOADS, Bench, Command, print_table, verdict
from suites.counting import HOOKS, PROFILE, SHORT_RUN


def run(bench: Bench) -> None:
    for source in WORKLOADS:
        counted = bench.workload(source, "counted", [*HOOKS, *bench.library("profiler")])
        times = bench.compare({
            setting: Command([counted], {**PROFILE, f"CPUPROFILE_{setting}": "1"})
            for setting in ("NOTHING", "WALL", "CONTEXTS")})
        rows: list[list[str | float]] = []
        for setting, limit in (("WALL", 1.05), ("CONTEXTS", 1.4)):
            ratio = times[setting].cpu / times["NOTHING"].cpu
            rows.append([f"CPUPROFILE_{setting}, x counting", ratio, verdict(ratio, limit)])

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
