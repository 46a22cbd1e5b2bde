"""The cost of counting and sampling, beside glibc's empty hooks and other call counters."""

import shutil

from harness import HERE, WORKLOADS, Bench, Command, Words, print_table, verdict

HOOKS = ["-finstrument-functions"]
PROFILE = {"CPUPROFILE": "counting.prof"}

# uftrace writes 32 bytes for each call, and callgrind is slow, so both run a short version.
SHORT_RUN = "2"


def slow_peers(bench: Bench, source: str) -> dict[str, float]:
    """Their CPU time as a multiple of the plain run's."""
    plain = bench.workload(source, "plain")
    base = bench.compare({"plain": Command([plain, SHORT_RUN])})["plain"].cpu
    times = bench.compare({
        "uftrace record": Command(["uftrace", "record", "--no-libcall",
                                   bench.workload(source, "hooks", HOOKS), SHORT_RUN]),
        "callgrind": Command(["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out",
                              plain, SHORT_RUN]),
    }, runs=1)
    shutil.rmtree(bench.work / "uftrace.data")
    return {name: time.cpu / base for name, time in times.items()}


def measure_workload(bench: Bench, source: str) -> None:
    sampled = bench.workload(source, "sampled", bench.library("profiler"))
    counted = bench.workload(source, "counted", [*HOOKS, *bench.library("profiler")])
    times = bench.compare({
        "plain": Command([bench.workload(source, "plain")]),
        "sampling": Command([sampled], PROFILE),
        "glibc's empty hooks": Command([bench.workload(source, "hooks", HOOKS)]),
        "linked, not profiling": Command([counted]),
        "counting": Command([counted], PROFILE),
    })
    plain, empty = times["plain"].cpu, times["glibc's empty hooks"].cpu
    targets = {"sampling": (plain, 1.02), "linked, not profiling": (empty, 1.5),
               "counting": (empty, 2.0)}
    rows: list[list[str | float]] = []
    for name, time in times.items():
        base, limit = targets.get(name, (0.0, 0.0))
        rows.append([name, time.cpu / plain, time.cpu / empty,
                     verdict(time.cpu / base, limit) if limit else ""])
    for name, ratio in slow_peers(bench, source).items():
        rows.append([name, ratio, ratio * plain / empty, ""])
    calls = bench.report(PROFILE["CPUPROFILE"])["total_calls"]
    print_table(f"{source}: CPU time (plain: {plain:.2f} s; {calls / 1e6:.0f} million calls)",
                ["Run", "x plain", "x empty hooks", "Target"], rows)


def measure_threads(bench: Bench) -> None:
    source: Words = ["gcc", "-O2", "-g", "-pthread", HERE / "workloads/threads.c"]
    plain = bench.compile("threads-plain", source)
    counted = bench.compile("threads-counted", [*source, *HOOKS, *bench.library("profiler")])
    times = bench.compare({count: Command([counted, "together", count, "100000000"], PROFILE)
                           for count in ("1", "2")})
    print_table("Counting on two threads", ["Each thread's CPU time, x one thread's"],
                [[times["2"].cpu / 2 / times["1"].cpu]])

    rows: list[list[str | float]] = []
    for label, arguments in {"1,000 live threads": ["together", "1000", "1000"],
                             "1,000 threads in turn": ["in-turn", "1000", "100"],
                             "100,000 threads in turn": ["in-turn", "100000", "100"],
                             "20 million calls": ["together", "1", "10000000"],
                             "200 million calls": ["together", "1", "100000000"]}.items():
        sizes = [int(bench.measure(Command([program, *arguments], PROFILE)).output.split()[0])
                 for program in (plain, counted)]
        rows.append([label, (sizes[1] - sizes[0]) / 1024])
    print_table("Memory that counting and sampling add", ["Run", "MB"], rows)


def run(bench: Bench) -> None:
    bench.install("valgrind")
    for source in WORKLOADS:
        measure_workload(bench, source)
    measure_threads(bench)
