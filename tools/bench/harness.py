"""What every suite uses: building programs, timing them in turn, and printing ratios."""

import json
import os
import shlex
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Mapping, Sequence

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
DUKTAPE = "/usr/share/duktape"

Words = Sequence[str | Path]

# The compiler and sources of each workload.
WORKLOADS: dict[str, Words] = {
    "duk.c": ["gcc", f"-I{DUKTAPE}", HERE / "workloads/duk.c", f"{DUKTAPE}/duktape.c", "-lm"],
    "json.cc": ["g++", HERE / "workloads/json.cc"],
}


@dataclass
class Command:
    words: Words
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Measurement:
    cpu: float  # user and system seconds, children included
    wall: float
    peak_mb: float
    output: str


@dataclass
class Bench:
    prefix: Path
    peers: Path
    work: Path  # the working folder of every command; kept between runs
    runs: int

    def install(self, *packages: str) -> None:
        subprocess.run([ROOT / "tools/install-packages", *packages], check=True)

    def library(self, name: str) -> list[str]:
        """The flags that compile and link with one of our libraries."""
        lib = self.prefix / "lib"
        return [f"-I{self.prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}", f"-l{name}"]

    def compile(self, name: str, words: Words, depends: Sequence[Path] = ()) -> Path:
        """Runs a compiler with `-o name`, unless nothing that it names has changed."""
        output = self.work / name
        inputs = [Path(word) for word in [*words, *depends] if os.path.isfile(word)]
        recipe = repr([[str(word) for word in words], [path.stat().st_mtime for path in inputs]])
        stamp = self.work / f"{name}.recipe"
        if not (output.exists() and stamp.exists() and stamp.read_text() == recipe):
            subprocess.run([*words, "-o", output], check=True, cwd=self.work)
            stamp.write_text(recipe)
        return output

    def workload(self, source: str, variant: str, flags: Words = ()) -> Path:
        """Builds one of WORKLOADS with `-O2 -g` and these flags."""
        return self.compile(f"{Path(source).stem}-{variant}",
                            [*WORKLOADS[source], "-O2", "-g", *flags],
                            [self.prefix / "include/tallyprof/fast_counts.h"])

    def measure(self, command: Command, runner: Words = ()) -> Measurement:
        # Under GNU time, because a child of Python starts with Python's peak memory.
        peak = self.work / f"peak-kilobytes-{threading.get_native_id()}"
        words: Words = [*runner, "time", "-f", "%M", "-o", peak, "env",
                        *(f"{name}={value}" for name, value in command.env.items()), *command.words]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            start = time.monotonic()
            process = subprocess.Popen(words, cwd=self.work, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.monotonic() - start
            process.returncode = status
            output.seek(0)
            text = output.read()
        if status != 0:
            raise RuntimeError(f"{shlex.join(map(str, command.words))} failed: {text[-500:]}")
        peak_mb = int(peak.read_text()) / 1024
        peak.unlink()
        return Measurement(usage.ru_utime + usage.ru_stime, wall, peak_mb, text)

    def report(self, *arguments: str) -> Any:
        """What `pprof --json` says."""
        return json.loads(subprocess.check_output([self.prefix / "bin/pprof", "--json", *arguments],
                                                  cwd=self.work, stderr=subprocess.DEVNULL))

    def compare(self, commands: Mapping[str, Command], runs: int = 0) -> dict[str, Measurement]:
        """Runs the commands in turn, several times over, and keeps the best figures of each."""
        best: dict[str, Measurement] = {}
        for _ in range(runs or self.runs):
            for name, command in commands.items():
                new = self.measure(command)
                old = best.get(name, new)
                best[name] = Measurement(min(old.cpu, new.cpu), min(old.wall, new.wall),
                                         min(old.peak_mb, new.peak_mb), new.output)
        return best

    def race(self, commands: Mapping[str, Command]) -> dict[str, Measurement]:
        """Runs the commands at once on one core, so that the machine's changes of speed hit all
        alike. Their CPU times then compare to about a percent; their wall times mean nothing."""
        pin = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        with ThreadPoolExecutor(len(commands)) as pool:
            return dict(zip(commands, pool.map(lambda each: self.measure(each, pin),
                                               commands.values())))

    def cpu_ratios(self, commands: Mapping[str, Command], runs: int = 0) -> dict[str, float]:
        """Each one's CPU time as a multiple of the first's: the median of several races."""
        races = [self.race(commands) for _ in range(runs or self.runs)]
        first = next(iter(commands))
        return {name: median(race[name].cpu / race[first].cpu for race in races)
                for name in commands}


def verdict(value: float, limit: float) -> str:
    return f"at most {limit:g}: {'met' if value <= limit else 'MISSED'}"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
    """Prints Markdown, ready for doc/benchmarks.md."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
