"""Fast counts, beside the plain run, gcov and -pg; and what they cost to build and to hold."""

import subprocess
from pathlib import Path

from harness import HERE, WORKLOADS, Bench, Command, Words, print_table, verdict
from suites.counting import PROFILE, slow_peers

FAST = ["-finstrument-functions", "-include", "tallyprof/fast_counts.h"]


def build_timed(bench: Bench, source: str, variant: str, flags: Words) -> tuple[Path, float]:
    program = bench.work / f"{Path(source).stem}-{variant}-timed"
    return program, bench.measure(Command([*WORKLOADS[source], "-O2", *flags, "-o", program])).cpu


def code_size(program: Path) -> int:
    sizes = subprocess.run(["size", program], check=True, capture_output=True, text=True).stdout
    return int(sizes.splitlines()[1].split()[3])


def measure_workload(bench: Bench, source: str) -> None:
    fast = [*FAST, *bench.library("profiler")]
    plain_program, plain_build = build_timed(bench, source, "plain", [])
    fast_program, fast_build = build_timed(bench, source, "fast", fast)
    library = bench.workload(source, "fast.so", [*fast, "-fPIC", "-shared"])
    through_library = bench.compile(f"{library.stem}-shared",
                                    ["gcc", library, *bench.library("profiler")])
    times = bench.compare({
        "plain": Command([plain_program]),
        "fast counts": Command([fast_program], PROFILE),
        "fast counts, as a shared library": Command([through_library], PROFILE),
        "gcov (-fprofile-arcs)": Command([bench.workload(source, "gcov", ["-fprofile-arcs"])]),
        "gprof (-pg)": Command([bench.workload(source, "pg", ["-pg"])]),
    })
    ratios = {name: time.cpu / times["plain"].cpu for name, time in times.items()}
    limits = {"fast counts": 2.0, "fast counts, as a shared library": 3.0}
    rows: list[list[str | float]] = [
        [name, ratio, verdict(ratio, limits[name]) if name in limits else ""]
        for name, ratio in {**ratios, **slow_peers(bench, source)}.items()]
    rows += [["compile time of fast counts", fast_build / plain_build, ""],
             ["binary size of fast counts", code_size(fast_program) / code_size(plain_program), ""]]
    print_table(f"{source}: fast counts", ["Run", "x plain", "Target"], rows)


def measure_threads(bench: Bench) -> None:
    """Links json.cc's sites into a program whose threads make a few calls and then wait."""
    sources: Words = ["g++", "-O2", "-x", "c", HERE / "workloads/threads.c", "-x", "none"]
    sites = bench.workload("json.cc", "sites.o", [*FAST, f"-I{bench.prefix}/include", "-c",
                                                  "-Dmain=unused", "-w"])
    programs = [bench.compile("threads-alone", sources),
                bench.compile("threads-fast", [*sources, sites, *FAST, *bench.library("profiler")])]
    runs = [Command([program, "together", "1000", "10"], PROFILE) for program in programs]
    sizes = [int(bench.measure(run).output.split()[0]) for run in runs]
    added = (sizes[1] - sizes[0]) / 1024
    print_table("Memory that 1,000 idle threads add, with json.cc's sites", ["MB", "Target"],
                [[added, verdict(added, 64)]])


def run(bench: Bench) -> None:
    bench.install("valgrind")
    for source in WORKLOADS:
        measure_workload(bench, source)
    measure_threads(bench)
