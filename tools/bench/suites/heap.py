"""The cost of heap profiles and leak checks, beside gperftools and heaptrack."""

from pathlib import Path

from harness import HERE, WORKLOADS, Bench, Command, print_table, verdict

PROFILE = {"HEAPPROFILE": "heap"}

# The peers that unwind every allocation are slow, so they run a short version.
SHORT_RUN = "2"

# Differences of a few percent need more runs than usual.
FINE_RUNS = 2


def preload(library: Path, **settings: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(library), **settings}


def peer_ratios(bench: Bench, program: Path) -> dict[str, float]:
    """Their CPU time as a multiple of the plain run's."""
    short = [str(program), SHORT_RUN]
    old = next(bench.peers.glob("gperftools-2.10/usr/lib/*/libtcmalloc.so.4"))
    commands = {"plain": Command(short),
                "gperftools 2.10": Command(short, preload(old, **PROFILE)),
                "heaptrack": Command(["heaptrack", "-o", "heaptrack", *short])}
    if (new := bench.peers / "conda/lib/libtcmalloc.so.4").exists():
        for label, method in ("whole stacks", "libgcc"), ("frame pointers only", "generic_fp"):
            commands[f"gperftools 2.18, {label}"] = Command(
                short, preload(new, TCMALLOC_STACKTRACE_METHOD=method, **PROFILE))
    times = bench.compare(commands, runs=2)
    plain = times.pop("plain").cpu
    return {name: time.cpu / plain for name, time in times.items()}


def measure_workload(bench: Bench, source: str) -> None:
    program = bench.workload(source, "plain")
    full = bench.prefix / "lib/libtcmalloc.so"
    times = bench.cpu_ratios({
        "plain": Command([program]),
        "libtcmalloc_minimal": Command([program], preload(full.with_stem("libtcmalloc_minimal"))),
        "libtcmalloc": Command([program], preload(full)),
        "sampling at 512 KiB": Command([program],
                                       preload(full, TCMALLOC_SAMPLE_PARAMETER="524288")),
        "exact profile": Command([program], preload(full, **PROFILE)),
        "leak check": Command([program], preload(full, HEAPCHECK="normal")),
    }, runs=FINE_RUNS * bench.runs)
    last_dump = max(bench.work.glob("heap.*.heap"))
    allocations = bench.report("--alloc_objects", last_dump.name)["total"]
    minimal = times["libtcmalloc_minimal"]
    targets = {"libtcmalloc": (minimal, 1.02), "sampling at 512 KiB": (1, 1.03),
               "exact profile": (1, 1.6)}
    rows: list[list[str | float]] = []
    for name, ratio in times.items():
        base, limit = targets.get(name, (0, 0))
        rows.append([name, ratio, ratio / minimal, verdict(ratio / base, limit) if limit else ""])
    for name, ratio in peer_ratios(bench, program).items():
        slower = ratio > times["exact profile"]
        rows.append([name, ratio, ratio / minimal,
                     f"slower than ours: {'met' if slower else 'MISSED'}"])
    print_table(f"{source}: CPU time, with {allocations / 1e6:.1f} million allocations",
                ["Run", "x plain", "x libtcmalloc_minimal", "Target"], rows)


def measure_checks(bench: Bench) -> None:
    program = bench.compile("live_blocks", ["g++", "-O2", HERE / "workloads/live_blocks.cc",
                                            *bench.library("tcmalloc")])

    def seconds(shape: str, count: int) -> float:
        command = Command([program, shape, str(count)], {"HEAPCHECK": "local"})
        return float(bench.measure(command).output.split()[-1])

    rows: list[list[str | float]] = []
    for shape in "list", "tree":
        pairs = [(seconds(shape, 10**6), seconds(shape, 10**7)) for _ in range(bench.runs)]
        small, large = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
        rows.append([shape, small * 1000, large * 1000, large / small, verdict(large / small, 12)])
    print_table("One leak check, in milliseconds of CPU time",
                ["Shape", "1 million blocks", "10 million", "Ratio", "Target"], rows)


def run(bench: Bench) -> None:
    for source in WORKLOADS:
        measure_workload(bench, source)
    measure_checks(bench)
