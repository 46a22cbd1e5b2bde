"""How fast pprof --text is, beside Go's and Perl's pprof, and how it scales with the stacks."""

import random
import re
import struct
import subprocess
from pathlib import Path

from harness import Bench, Command, print_table, verdict

LARGE_DEBUG_BYTES = 105 << 20
ROUNDS_OF_EACH_COPY = "10"
FEW_STACKS = 20_000


def debug_bytes(binary: Path, section: str = r"\w+") -> int:
    sizes = subprocess.check_output(["size", "-A", binary], text=True)
    return sum(int(size) for size in re.findall(rf"^\.debug_{section} +(\d+)", sizes, re.M))


def large_program(bench: Bench) -> Path:
    """Private copies of json.cc, each a unit of its own. All run, so none can be skipped."""
    unit = bench.workload("json.cc", "unit.o", ["-r", "-Wl,--force-group-allocation"])
    plain = bench.workload("json.cc", "plain")
    # The linker keeps one copy of the strings, so a copy adds far less than a whole program has.
    count = LARGE_DEBUG_BYTES // (debug_bytes(plain) - debug_bytes(plain, "str")) + 1
    copies = [bench.work / f"json-copy{number}.o" for number in range(count)]
    driver = bench.work / "json-large.cc"
    if not driver.exists() or driver.stat().st_mtime < unit.stat().st_mtime:
        for number, copy in enumerate(copies):
            name = f"main{number}"
            subprocess.run(["objcopy", f"--redefine-sym=main={name}", "--wildcard",
                            f"--localize-symbol=!{name}", "--localize-symbol=*", unit, copy],
                           check=True)
        driver.write_text(
            "".join(f'extern "C" int main{n}(int, char**);\n' for n in range(count)) +
            "int main(int argc, char** argv) {\n" +
            "".join(f"  main{n}(argc, argv);\n" for n in range(count)) + "}\n")
    # objcopy cannot make the constant tables of templates private.
    return bench.compile("json-large", ["g++", "-O2", "-g", "-Wl,-z,muldefs", driver, *copies])


def record(bench: Bench, program: Path, *arguments: str) -> Path:
    """In the binary format, which all three read."""
    profile = program.with_suffix(".cpu")
    if not profile.exists() or profile.stat().st_mtime < program.stat().st_mtime:
        bench.measure(Command([program, *arguments], {
            "LD_PRELOAD": str(bench.prefix / "lib/libprofiler.so"), "CPUPROFILE": str(profile)}))
    return profile


def compare_readers(bench: Bench, program: Path, profile: Path) -> None:
    times = bench.compare({
        "tallyprof": Command([bench.prefix / "bin/pprof", "--text", program, profile]),
        "Go": Command([bench.peers / "bin/go-pprof", "--text", program, profile]),
    })
    times |= bench.compare(
        {"Perl": Command([bench.peers / "bin/perl-pprof", "--text", program, profile])}, runs=1)
    ours = times["tallyprof"]
    peer = min(times["Go"], times["Perl"], key=lambda time: time.cpu)
    rows: list[list[str | float]] = [[name, time.cpu, time.cpu / ours.cpu, f"{time.peak_mb:.0f}"]
                                     for name, time in times.items()]
    samples = re.search(r"^Total: (.*)", ours.output, re.M)
    print_table(f"pprof --text on {program.name}: {debug_bytes(program) >> 20} MB of debug data, "
                f"{samples[1] if samples else 'no samples'}",
                ["pprof", "CPU seconds", "times ours", "peak MB"], rows)
    print(f"\nTime as a share of the faster peer's: {ours.cpu / peer.cpu:.2f}, "
          f"{verdict(ours.cpu / peer.cpu, 0.333)}. Memory: {ours.peak_mb / peer.peak_mb:.2f}, "
          f"{verdict(ours.peak_mb / peer.peak_mb, 1)}.")


def shuffled(profile: Path, stacks: int) -> Path:
    """A profile with so many different stacks, made of the addresses in a real one."""
    data = profile.read_bytes()
    words = memoryview(data)[:len(data) // 8 * 8].cast("Q")
    at = 5
    addresses: list[int] = []
    while words[at] != 0:
        addresses += words[at + 2:at + 2 + words[at + 1]]
        at += 2 + words[at + 1]
    chooser = random.Random(1)
    records = (struct.pack("<22Q", 1, 20, *chooser.choices(addresses, k=20)) for _ in range(stacks))
    path = profile.with_suffix(f".{stacks}.cpu")
    path.write_bytes(data[:40] + b"".join(records) + data[at * 8:])
    return path


def measure_scaling(bench: Bench, program: Path, profile: Path) -> None:
    sizes = [FEW_STACKS, 10 * FEW_STACKS]
    times = bench.compare({
        str(size): Command([bench.prefix / "bin/pprof", "--text", program, shuffled(profile, size)])
        for size in sizes})
    few, many = times.values()
    print_table("Ten times the stacks, of 20 addresses each", ["stacks", "CPU seconds"],
                [[name, time.cpu] for name, time in times.items()])
    print(f"\nRatio: {many.cpu / few.cpu:.1f}, {verdict(many.cpu / few.cpu, 12)}.")


def run(bench: Bench) -> None:
    bench.install("llvm")  # Go's pprof prefers llvm-symbolizer to addr2line.
    plain = bench.workload("json.cc", "plain")
    compare_readers(bench, plain, record(bench, plain, "200"))
    large = large_program(bench)
    compare_readers(bench, large, record(bench, large, ROUNDS_OF_EACH_COPY))
    measure_scaling(bench, plain, record(bench, plain, "200"))
