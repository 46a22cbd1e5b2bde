"""What a timeline adds to timed calls, beside uftrace; and how its page opens and pans."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import HERE, WORKLOADS, Bench, Command, print_table, verdict
from suites.counting import HOOKS, SHORT_RUN

EVENTS = 100_000

# Drags the timeline to and fro, and answers with the milliseconds from each frame to the next.
PAN = """const [zooms, done] = arguments, gaps = [];
    timelinePanel.press('0');
    for (let i = 0; i < zooms; i++) timelinePanel.press('+');
    let last;
    requestAnimationFrame(function step(now) {
      if (last) gaps.push(now - last);
      last = now;
      if (gaps.length === 120) return done(gaps);
      timelinePanel.press(gaps.length % 8 < 4 ? 'ArrowRight' : 'ArrowLeft');
      requestAnimationFrame(step);
    });"""


def megabytes(path: Path) -> float:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files) / 1e6


def measure_workload(bench: Bench, source: str) -> list[Path]:
    """Returns its profiles."""
    counted = bench.workload(source, "counted", [*HOOKS, *bench.library("profiler")])
    short, long = (bench.work / f"{Path(source).stem}-{name}.prof" for name in ("short", "long"))
    timed = Command([counted, SHORT_RUN], {"CPUPROFILE": "timed.prof", "CPUPROFILE_TIMING": "1"})
    commands = {
        "CPUPROFILE_TIMING": timed,
        "the same again": Command(timed.words, {**timed.env, "CPUPROFILE": "again.prof"}),
        "CPUPROFILE_TIMELINE": Command(timed.words,
                                       {"CPUPROFILE": str(short), "CPUPROFILE_TIMELINE": "1"})}
    ratios = bench.cpu_ratios(commands)
    alone = bench.compare({
        "plain": Command([bench.workload(source, "plain")]),
        **commands,
        "timing, ten times the run": Command([counted], {**timed.env, "CPUPROFILE": "long.prof"}),
        "the timeline, ten times the run": Command(
            [counted], {"CPUPROFILE": str(long), "CPUPROFILE_TIMELINE": "1"}),
        "uftrace record": Command(["uftrace", "record", "--no-libcall",
                                   bench.workload(source, "hooks", HOOKS), SHORT_RUN])}, runs=1)
    files = [bench.work / "timed.prof", bench.work / "again.prof", short,
             bench.work / "long.prof", long, bench.work / "uftrace.data"]
    plain = alone.pop("plain").cpu / 10
    rows: list[list[str | float]] = []
    for (name, figures), file in zip(alone.items(), files):
        cpu = figures.cpu / (10 if "ten times" in name else 1)
        ratio = ratios.get(name, cpu / alone["CPUPROFILE_TIMING"].cpu)
        rows.append([name, ratio, f"{cpu / plain:.0f}", f"{figures.peak_mb:.1f}", megabytes(file),
                     verdict(ratio, 1.1) if file == short else ""])
    for trace in bench.work.glob("uftrace.data*"):
        shutil.rmtree(trace)
    print_table(f"{source}: the timeline",
                ["Run", "x timing", "x plain", "Peak MB", "File, MB", "Target"], rows)
    return [short, long]


def time_page(page: Path, runs: int) -> None:
    from browser import start_browser  # Selenium is installed only by now.
    from suites.web import AFTER_PAINT

    with start_browser() as browser:
        def open_page() -> float:
            browser.get("about:blank")
            browser.get(f"{page.as_uri()}#view=timeline")
            return float(browser.execute_async_script("const start = 0;" + AFTER_PAINT))

        seconds = min(open_page() for _ in range(runs))
        print(f"\nSeconds until the timeline is drawn: {seconds:.2f}, {verdict(seconds, 2)}")
        pans = {2 ** zooms: browser.execute_async_script(PAN, zooms) for zooms in (1, 4, 8, 12)}
    print_table("Milliseconds between frames while panning", ["Zoom", "Median", "Longest"],
                [[f"x{zoom}", f"{median(gaps):.0f}", f"{max(gaps):.0f}"]
                 for zoom, gaps in pans.items()])


def count_events(bench: Bench, profiles: list[Path]) -> int:
    report = bench.measure(Command([bench.prefix / "bin/pprof", "--timeline", *profiles])).output
    summary = next(line for line in report.splitlines() if line.startswith("The timeline of"))
    return sum(map(int, re.findall(r"\((\d+)\)", summary)))


def run(bench: Bench) -> None:
    bench.install("chromium", "chromium-driver", "python3-selenium")
    profiles = [profile for source in WORKLOADS for profile in measure_workload(bench, source)]
    # One process keeps fewer, so the page is of a sum. Copies lie side by side.
    copies = next(count for count in range(1, 99)
                  if count_events(bench, profiles[-1:] * count) >= EVENTS)
    chosen, page = profiles[-1:] * copies, bench.work / "timeline.html"
    writing = bench.measure(
        Command([bench.prefix / "bin/pprof", "--html", f"--output={page}", *chosen]))
    print(f"\npprof --html on {count_events(bench, chosen):,} events: {writing.cpu:.2f} s of CPU "
          f"time, {megabytes(page):.1f} MB", flush=True)
    # Only Debian's own Python has Debian's Selenium.
    subprocess.run(["/usr/bin/python3", "-m", "suites.timeline", page, str(bench.runs)], check=True,
                   cwd=HERE)


if __name__ == "__main__":
    time_page(Path(sys.argv[1]), int(sys.argv[2]))
