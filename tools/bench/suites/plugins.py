"""tallyprof-cc under each compiler, beside its plain build and the other ways to count."""

import math
import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import DUKTAPE, HERE, Bench, Command, Words, print_table, verdict
from suites.counting import HOOKS, PROFILE
from suites.fast_counts import FAST

COMPILERS = {"GCC": ("gcc", "g++"), "Clang": ("clang", "clang++")}
WORKLOADS = HERE / "workloads"
SAMPLES = 5000  # At least so many, so that chance moves a share by about half a point.


@dataclass
class Workload:
    name: str
    is_c: bool
    sources: Words
    arguments: Words = ()


def list_workloads(bench: Bench) -> list[Workload]:
    lua, leveldb = bench.work / "lua", bench.work / "leveldb"
    subprocess.run([HERE / "debian-source", "lua5.4", lua], check=True)
    subprocess.run([HERE / "debian-source", "leveldb", leveldb], check=True)
    parts = [path for folder in ("db", "table", "util", "helpers/memenv")
             for path in sorted((leveldb / folder).glob("*.cc"))
             if not re.search("test|windows|leveldbutil", path.name)]
    return [
        Workload("duk.c", True,
                 ["-O2", f"-I{DUKTAPE}", WORKLOADS / "duk.c", f"{DUKTAPE}/duktape.c", "-lm"]),
        Workload("json.cc", False, ["-O2", WORKLOADS / "json.cc"], ["40"]),
        Workload("vector_loop.cc", False, ["-O3", WORKLOADS / "vector_loop.cc"]),
        Workload("Lua", True,
                 ["-O2", "-DLUA_USE_POSIX",
                  *sorted(set(lua.glob("src/*.c")) - {lua / "src/luac.c"}), "-lm"],
                 [WORKLOADS / "table.lua"]),
        Workload("LevelDB", False,
                 ["-O2", "-DNDEBUG", "-DLEVELDB_PLATFORM_POSIX", f"-I{leveldb}",
                  f"-I{leveldb}/include", WORKLOADS / "store.cc", *parts, "-pthread"]),
    ]


def stripped_size(program: Path) -> int:
    stripped = program.with_name("stripped")
    subprocess.run(["strip", "-o", stripped, program], check=True)
    return stripped.stat().st_size


def time_shares(bench: Bench, program: Path, arguments: Words) -> Counter[str]:
    """Each function's own time in tenths of a percent, inlined functions apart from their hosts."""
    env = {"CPUPROFILE": "shares", "CPUPROFILE_FREQUENCY": "1000",
           "LD_PRELOAD": str(bench.prefix / "lib/libprofiler.so")}
    flat: Counter[str] = Counter()
    while sum(flat.values()) < SAMPLES:
        bench.measure(Command([program, *arguments], env))
        for row in bench.report("--sample_index=samples", str(program), "shares")["functions"]:
            flat[row["name"].removesuffix(" (inline)")] += row["flat"]
    total = sum(flat.values())
    return Counter({name: round(1000 * samples / total) for name, samples in flat.items()})


def measure(bench: Bench, compiler: str, workload: Workload) -> tuple[list[float], list[float]]:
    """Returns the times of the ways to count, and the plugin's other costs."""
    command: Words = [COMPILERS[compiler][not workload.is_c], "-g", *workload.sources]
    stem = f"{workload.name}-{compiler}"
    plain, counted = bench.work / f"{stem}-plain", bench.work / f"{stem}-plugin"
    builds = bench.cpu_ratios({
        "plain": Command([*command, "-o", plain]),
        "plugin": Command([bench.prefix / "bin/tallyprof-cc", *command, "-o", counted]),
    }, runs=1)
    library = bench.library("profiler")
    others = {"gcov": ["-fprofile-arcs"], "pg": ["-pg"], "hooks": [*HOOKS, *library]}
    if compiler == "GCC":
        others["header"] = [*FAST, *library]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = pool.map(lambda name: bench.compile(f"{stem}-{name}", [*command, *others[name]]),
                         others)
        programs = {"plain": plain, "plugin": counted} | dict(zip(others, built))
    runs = {name: Command([program, *workload.arguments], PROFILE)
            for name, program in programs.items()}
    slow = bench.cpu_ratios({"plain": runs["plain"], "hooks": runs.pop("hooks")}, runs=1)
    times = bench.cpu_ratios(runs) | slow

    before, after = (time_shares(bench, each, workload.arguments) for each in (plain, counted))
    moved = max(abs(after[name] - share) for name, share in before.most_common(10)) / 10
    return ([times.get(name, math.nan) for name in ("plugin", "gcov", "pg", "header", "hooks")],
            [moved, stripped_size(counted) / stripped_size(plain), builds["plugin"]])


def measure_threads(bench: Bench, compiler: str) -> float:
    program = bench.work / "threads-plugin"
    subprocess.run([bench.prefix / "bin/tallyprof-cc", COMPILERS[compiler][0], "-O2", "-pthread",
                    WORKLOADS / "threads.c", "-o", program], check=True)
    times = bench.compare({count: Command([program, "together", count, "200000000"], PROFILE)
                           for count in ("1", "2")})
    return times["2"].cpu / 2 / times["1"].cpu


def run(bench: Bench) -> None:
    bench.install("clang", "libclang-rt-dev?")
    workloads = list_workloads(bench)
    for compiler in COMPILERS:
        results = {workload.name: measure(bench, compiler, workload) for workload in workloads}
        rows: list[list[str | float]] = []
        for name, (times, costs) in results.items():
            rows.append([name])
            for figure in [*times, *costs]:
                rows[-1].append("" if math.isnan(figure) else figure)
        print_table(f"{compiler}: multiples of the plain build, and a hot share's largest move",
                    ["Workload", "tallyprof-cc", "gcov", "-pg", "header", "hooks", "points",
                     "stripped size", "compile time"], rows)

        ratios = {name: times[0] for name, (times, _) in results.items()}
        moved, size, build = map(max, zip(*(costs for _, costs in results.values())))
        targets = [("geometric mean", math.prod(ratios.values()) ** (1 / len(ratios)), 1.25),
                   ("worst", max(ratios.values()), 1.4),
                   ("vector loop", ratios["vector_loop.cc"], 1.25), ("points", moved, 5),
                   ("stripped size", size, 2), ("compile time", build, 1.4),
                   ("each of two threads, x one", measure_threads(bench, compiler), 1.1)]
        print_table(f"{compiler}: tallyprof-cc's targets", ["Figure", "Value", "Target"],
                    [[name, value, verdict(value, limit)] for name, value, limit in targets])
