"""The allocator's time and peak memory, beside glibc, gperftools, mimalloc and jemalloc."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from typing import Callable

from harness import HERE, WORKLOADS, Bench, Command, Words, print_table, verdict

OURS = "tallyprof"
CONTROL = "ours again"  # It shows the noise.
FOLDER = HERE / "allocator"
PATTERNS: Words = ["g++", "-std=c++20", "-O2", "-g",
                   *(FOLDER / name for name in ("main.cc", "serial.cc", "threaded.cc"))]

# A pattern is stopped after this much CPU time, and then counts as if it had finished.
SECONDS_ALLOWED = 2

# Programs differ by a few percent, and so get this many times the rounds.
FINE_RUNS = 2

QUIETLY = ["sh", "-c", 'exec "$@" >/dev/null', "-"]

Job = Callable[[str], Words]  # From the library to preload, to the command.


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)  # By round.
    peak_mb: float = float("inf")
    was_stopped: bool = False

    def relative_to(self, other: "Result") -> float:
        """Runs of one round are compared, since the machine's speed drifts."""
        return median(own / others for own, others in zip(self.seconds, other.seconds))


def find_allocators(bench: Bench) -> dict[str, str]:
    found = {OURS: str(bench.prefix / "lib/libtcmalloc_minimal.so"), "glibc": "libc.so.6"}
    if (new := bench.peers / "conda/lib/libtcmalloc_minimal.so.4").exists():
        found["gperftools 2.18"] = str(new)
    else:
        found["gperftools 2.10"] = str(
            next(bench.peers.glob("gperftools-2.10/usr/lib/*/libtcmalloc_minimal.so.4")))
    found["mimalloc 3"] = str(next(bench.peers.glob("mimalloc-3/usr/lib/*/libmimalloc.so.3")))
    return found | {"mimalloc 2": "libmimalloc.so.2", "jemalloc": "libjemalloc.so.2"}


def preloaded(*words: str | Path) -> Job:
    return lambda library: ["env", f"LD_PRELOAD={library}", *words]


def list_programs(bench: Bench) -> dict[str, Job]:
    bench.install("clang", "jq", "perl", "python3", "redis-server", "redis-tools", "sqlite3")
    (bench.work / "commands").write_text("".join(
        f"SET key{n} {'v' * (n * 31 % 300 + 1)}\r\nHSET hash{n % 5000} field{n} {n}\r\n" +
        "FLUSHALL\r\n" * (n % 25_000 == 0) for n in range(100_000)))
    (bench.work / "headers.cc").write_text("#include <map>\n#include <regex>\n")
    return {
        **{source: preloaded(bench.workload(source, "plain")) for source in WORKLOADS},
        "Clang": preloaded("clang++", "-fsyntax-only", "headers.cc"),
        "Python": preloaded("PYTHONMALLOC=malloc", "/usr/bin/python3", FOLDER / "objects.py"),
        "Perl": preloaded("perl", FOLDER / "words.pl"),
        "jq": preloaded("jq", "-n", '[range(60000) | {id: ., name: "order \\(. % 999)"}]'
                        " | group_by(.name) | map(tojson | fromjson) | length"),
        "SQLite": preloaded("sqlite3", ":memory:", f".read '{FOLDER}/orders.sql'"),
        "Redis": lambda library: [FOLDER / "serve", library],
    }


def list_patterns(bench: Bench, kind: str) -> dict[str, Job]:
    program = bench.compile("patterns", PATTERNS, [FOLDER / "common.h"])
    names = bench.measure(Command([program, kind])).output.split()
    return {name: preloaded(program, name, str(SECONDS_ALLOWED)) for name in names}


def compare(bench: Bench, allocators: dict[str, str], job: Job, rounds: int,
            needs_all_cores: bool = False) -> dict[str, Result]:
    results = {label: Result() for label in allocators}
    running = list(allocators)
    for number in range(1, rounds + 1):
        commands = {label: Command([*QUIETLY, *job(allocators[label])]) for label in running}
        runs = bench.compare(commands, runs=1) if needs_all_cores else bench.race(commands)
        for label, run in runs.items():
            if run.output:  # The loader only warns of a library that it cannot preload.
                raise RuntimeError(run.output)
            results[label].seconds.append(run.wall if needs_all_cores else run.cpu)
            results[label].was_stopped |= run.cpu >= SECONDS_ALLOWED
            results[label].peak_mb = min(results[label].peak_mb, run.peak_mb)
        # A peer that is clearly not the best sits out, and none is always first.
        ratios = {label: results[label].relative_to(results[OURS]) for label in running}
        best = min(ratio for label, ratio in ratios.items() if label not in (OURS, CONTROL))
        margin = 2 if number < 3 else 1.25
        running = [label for label in [*running[1:], running[0]]
                   if label in (OURS, CONTROL) or ratios[label] < margin * best]
    return results


def print_times(title: str, results: dict[str, dict[str, Result]], limit: float) -> None:
    others = [label for label in next(iter(results.values())) if label != OURS]
    rows: list[list[str | float]] = []
    standings = []
    for name, result in results.items():
        ratios = {label: result[label].relative_to(result[OURS]) for label in others}
        standings.append(1 / min(ratio for label, ratio in ratios.items() if label != CONTROL))
        cells = [f"{'>' * result[label].was_stopped}{ratio:.2f}" for label, ratio in ratios.items()]
        rows.append([name, median(result[OURS].seconds), *cells, standings[-1],
                     verdict(standings[-1], limit)])
    rows.append(["geometric mean", *[""] * (1 + len(others)), geometric_mean(standings), ""])
    print_table(title, ["Workload", "Ours, seconds", *others, "Ours / best", "Target"], rows)


def print_memory(results: dict[str, dict[str, Result]], peers: list[str]) -> None:
    rows: list[list[str | float]] = []
    for name, result in results.items():
        missed = [peer for peer in peers if peer.startswith("mimalloc") and
                  result[OURS].peak_mb > max(1.25 * result[peer].peak_mb, result[peer].peak_mb + 8)]
        rows.append([name, *(f"{result[label].peak_mb:.0f}" for label in [OURS, *peers]),
                     f"MISSED for {' and '.join(missed)}" if missed else "met"])
    print_table("Peak resident MB",
                ["Workload", "Ours", *peers, "At most 1.25 x mimalloc's, or 8 MB more"], rows)


def run(bench: Bench) -> None:
    bench.install("libjemalloc2", "libmimalloc2.0")
    allocators = find_allocators(bench)
    rounds = FINE_RUNS * bench.runs
    programs = {name: compare(bench, allocators | {CONTROL: allocators[OURS]}, job, rounds)
                for name, job in list_programs(bench).items()}
    print_times(f"Programs: CPU time as a multiple of ours, in {rounds} rounds", programs, 1.02)
    patterns = {name: compare(bench, allocators, job, bench.runs)
                for name, job in list_patterns(bench, "serial").items()}
    patterns |= {name: compare(bench, allocators, job, rounds, needs_all_cores=True)
                 for name, job in list_patterns(bench, "threaded").items()}
    print_times("Patterns: time as a multiple of ours", patterns, 1.1)
    print_memory(programs | patterns, [label for label in allocators if label != OURS])
