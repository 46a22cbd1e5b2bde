"""The allocator's time and peak memory, beside glibc, gperftools, mimalloc and jemalloc."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from harness import HERE, WORKLOADS, Bench, Command, Words, print_table, verdict

OURS = "tallyprof"
FOLDER = HERE / "allocator"
PATTERNS: Words = ["g++", "-std=c++20", "-O2", "-g",
                   *(FOLDER / name for name in ("main.cc", "serial.cc", "threaded.cc"))]

# A run is stopped after this long, and then counts as if it had finished.
SECONDS_ALLOWED = 2

# From the third round on, a peer that takes this many times our time sits out.
FAR_BEHIND = 2

# See mimalloc_front.cc.
MIMALLOC_NAMES = {"malloc": "mi_malloc", "realloc": "mi_realloc", "free": "mi_free",
                  "_Znwm": "mi_new", "_ZdlPvm": "mi_free_size"}


@dataclass
class Allocator:
    preload: Path | str
    link_flags: Words = ()


@dataclass
class Result:
    seconds: float
    peak_mb: float


def find_allocators(bench: Bench) -> dict[str, Allocator]:
    found = {OURS: Allocator(bench.prefix / "lib/libtcmalloc_minimal.so"), "glibc": Allocator("")}
    conda = bench.peers / "conda/lib"
    if conda.exists():
        library = conda / "libmimalloc.so.3"
        front = bench.compile("mimalloc-front.so", ["g++", "-O2", "-shared", "-fPIC", "-fno-plt",
                                                    FOLDER / "mimalloc_front.cc"])
        found["gperftools 2.18"] = Allocator(conda / "libtcmalloc_minimal.so.4")
        found["mimalloc 3"] = Allocator(f"{front} {library}", [library])
    else:
        old = next(bench.peers.glob("gperftools-2.10/usr/lib/*/libtcmalloc_minimal.so.4"))
        found["gperftools 2.10"] = Allocator(old)
    found["mimalloc 2"] = Allocator("libmimalloc.so.2")
    found["jemalloc"] = Allocator("libjemalloc.so.2")
    return found


def build(bench: Bench, name: str, words: Words,
          allocators: dict[str, Allocator]) -> dict[str, Path]:
    """The program for each allocator. All run the same machine code."""
    compiler, *sources = (word for word in words if word != "-lm")
    combined = bench.compile(f"{name}.o", [compiler, *sources, "-r"], [FOLDER / "common.h"])
    programs = dict.fromkeys(allocators, bench.compile(name, [compiler, combined, "-lm"]))
    for label, allocator in allocators.items():
        if allocator.link_flags:
            renamed = bench.work / f"{name}-mimalloc.o"
            options = [f"--redefine-sym={old}={new}" for old, new in MIMALLOC_NAMES.items()]
            subprocess.run(["objcopy", *options, str(combined), str(renamed)], check=True)
            programs[label] = bench.compile(renamed.stem,
                                            [compiler, renamed, "-lm", *allocator.link_flags])
    return programs


def measure(bench: Bench, allocator: Allocator, words: Words) -> Result:
    script = f'timeout {SECONDS_ALLOWED} env "$@" >/dev/null || test $? = 124'
    run = bench.measure(Command(["sh", "-c", script, "-", f"LD_PRELOAD={allocator.preload}",
                                 *words]))
    if run.output:  # The loader only warns of a library that it cannot preload.
        raise RuntimeError(run.output)
    return Result(run.wall, run.peak_mb)


def compare(bench: Bench, allocators: dict[str, Allocator], programs: dict[str, Path],
            arguments: Words = ()) -> dict[str, Result]:
    best: dict[str, Result] = {}
    for number in range(bench.runs):
        for label, allocator in allocators.items():
            old = best.get(label)
            if old and number >= 2 and old.seconds > FAR_BEHIND * best[OURS].seconds:
                continue
            new = measure(bench, allocator, [programs[label], *arguments])
            old = old or new
            best[label] = Result(min(old.seconds, new.seconds), min(old.peak_mb, new.peak_mb))
    return best


def print_times(results: dict[str, dict[str, Result]], peers: list[str]) -> None:
    rows: list[list[str | float]] = []
    for name, result in results.items():
        ours = result[OURS].seconds
        times = [result[peer].seconds for peer in peers]
        cells = [f"{'>' * (time > SECONDS_ALLOWED)}{time / ours:.2f}" for time in times]
        rows.append([name, ours, *cells, ours / min(times), verdict(ours / min(times), 1.15)])
    means = [geometric_mean(result[peer].seconds / result[OURS].seconds
                            for result in results.values()) for peer in peers]
    rows.append(["geometric mean", "", *means, 1 / min(means), verdict(1 / min(means), 1)])
    print_table("Allocators: wall time as a multiple of ours",
                ["Workload", "Ours, seconds", *peers, "Ours / best", "Target"], rows)


def print_memory(results: dict[str, dict[str, Result]], peers: list[str]) -> None:
    rows: list[list[str | float]] = []
    for name, result in results.items():
        missed = [peer for peer in peers if peer.startswith("mimalloc") and
                  result[OURS].peak_mb > max(1.25 * result[peer].peak_mb, result[peer].peak_mb + 8)]
        rows.append([name, *(f"{result[label].peak_mb:.0f}" for label in [OURS, *peers]),
                     f"MISSED for {' and '.join(missed)}" if missed else "met"])
    print_table("Allocators: peak resident MB",
                ["Workload", "Ours", *peers, "At most 1.25 x mimalloc's, or 8 MB more"], rows)


def run(bench: Bench) -> None:
    bench.install("libjemalloc2", "libmimalloc2.0")
    allocators = find_allocators(bench)
    results = {}
    for source, words in WORKLOADS.items():
        programs = build(bench, f"{Path(source).stem}-malloc", [*words, "-O2", "-g"], allocators)
        results[source] = compare(bench, allocators, programs)
    programs = build(bench, "patterns", PATTERNS, allocators)
    for pattern in bench.measure(Command([programs[OURS]])).output.split():
        results[pattern] = compare(bench, allocators, programs, [pattern])
    peers = [label for label in allocators if label != OURS]
    print_times(results, peers)
    print_memory(results, peers)
