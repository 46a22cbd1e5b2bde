"""What wall time, contention and attaching cost, beside perf."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Iterator

from harness import HERE, Bench, Command, Words, print_table, verdict

PERF = "perf record --call-graph dwarf"
# Ten times the usual, so that the cost of attaching stands out from the noise.
HERTZ = "1000"


def measure_idle_threads(bench: Bench) -> None:
    program = bench.compile("busy-pool",
                            ["gcc", "-O2", "-g", "-pthread", HERE / "workloads/busy_pool.c"])
    runs = {"wall time": Command([program], {"LD_PRELOAD": f"{bench.prefix}/lib/libprofiler.so",
                                             "CPUPROFILE": "pool.prof", "CPUPROFILE_WALL": "1"}),
            PERF: Command([*PERF.split(), "-N", "-F", "100", "-o", "pool.perf", program])}
    # Only in pairs, since looks come by the clock and a race makes the run last longer.
    ratios = {name: bench.cpu_ratios({"plain": Command([program]), name: command}, runs=3)[name]
              for name, command in runs.items()}
    print_table("A busy program with 1,000 idle threads: CPU time, with the profiler's",
                ["Run", "x plain", "Target"],
                [[name, ratio, verdict(ratio, 1.03) if name == "wall time" else ""]
                 for name, ratio in ratios.items()])


@dataclass
class Contestant:
    before: Words = field(default_factory=list)  # Goes before the server's command.
    attach: Words = field(default_factory=list)  # Is followed by the server's id.


@contextmanager
def running(bench: Bench, core: int, words: Words) -> Iterator[int]:
    process = subprocess.Popen(["taskset", "--cpu-list", str(core), *words], cwd=bench.work,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
        if process.poll() is not None:
            raise RuntimeError(f"{words} has ended too early")
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def cpu_time(pid: int) -> int:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def race_servers(bench: Bench, contestants: dict[str, Contestant]) -> dict[str, int]:
    """All serve the same requests at once on one core. Clients and profilers have another."""
    *_, other_core, core = sorted(os.sched_getaffinity(0))
    sockets = {name: f"redis{number}.socket" for number, name in enumerate(contestants)}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(running(bench, core, [
            *each.before, "redis-server", "--port", "0", "--unixsocket", sockets[name], "--save", ""
        ])) for name, each in contestants.items()}
        time.sleep(0.5)
        for name, each in contestants.items():
            if each.attach:
                stack.enter_context(running(bench, other_core, [*each.attach, str(servers[name])]))
        time.sleep(1.5)
        before = {name: cpu_time(pid) for name, pid in servers.items()}
        clients = [subprocess.Popen(
            ["taskset", "--cpu-list", str(other_core), "redis-benchmark", "-s", socket, "-q",
             "-c", "4", "-P", "64", "-n", "250000", "-r", "50000", "-t", "set,get,hset"],
            cwd=bench.work, stdout=subprocess.DEVNULL) for socket in sockets.values()]
        if any([client.wait() for client in clients]):
            raise RuntimeError("redis-benchmark has failed")
        used = {name: cpu_time(pid) - before[name] for name, pid in servers.items()}
    return used


def measure_server(bench: Bench) -> None:
    contestants = {
        "plain": Contestant(),
        "plain again": Contestant(),
        "contention": Contestant(before=["env", f"LD_PRELOAD={bench.prefix}/lib/libprofiler.so",
                                         "CPUPROFILE=locks.prof", "CPUPROFILE_CONTENTION=1"]),
        "tallyprof -p": Contestant(attach=["env", f"CPUPROFILE_FREQUENCY={HERTZ}",
                                           bench.prefix / "bin/tallyprof",
                                           "-o", "ours.prof", "-p"]),
        PERF: Contestant(attach=[*PERF.split(), "-N", "-F", HERTZ, "-o", "redis.perf", "-p"]),
    }
    races = [race_servers(bench, contestants) for _ in range(2 * bench.runs)]
    ratios = {name: median(race[name] / race["plain"] for race in races) for name in contestants}
    sizes = {name: (bench.work / file).stat().st_size / 1000
             for name, file in (("tallyprof -p", "ours.prof"), (PERF, "redis.perf"))}
    slower = round(ratios["tallyprof -p"] / ratios[PERF], 2)  # The noise is about 1%.
    larger = sizes["tallyprof -p"] / sizes[PERF]
    targets = {"contention": verdict(ratios["contention"], 1.05),
               "tallyprof -p": f"x perf, {verdict(slower, 1)}; file, {verdict(larger, 0.1)}"}
    print_table(f"Redis under load: its CPU time, in {len(races)} rounds",
                ["Run", "x plain", "File, kB", "Target"],
                [[name, ratio, f"{sizes[name]:.0f}" if name in sizes else "", targets.get(name, "")]
                 for name, ratio in ratios.items()])


def run(bench: Bench) -> None:
    bench.install("linux-perf", "redis-server", "redis-tools")
    measure_idle_threads(bench)
    measure_server(bench)
