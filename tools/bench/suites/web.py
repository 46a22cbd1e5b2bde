"""How soon the web view opens 100,000 stacks, and how soon it answers each action."""

import random
import struct
import subprocess
import sys
from pathlib import Path

from harness import HERE, Bench, Command, print_table, verdict

STACKS = 100_000
FUNCTIONS = 5_000

# Each is a change of the page's state, as a click or a key makes it.
ACTIONS = {
    "zoom": "{zoom: String(stacks.fn[0]) + '.' + stacks.fn[1]}",
    "invert": "{inverted: '1', zoom: ''}",
    "search": "{search: 'a1'}",
    "select a function": "{fn: data.functions[stacks.fn[1]].name}",
    "open the table": "{view: 'table', search: ''}",
    "sort": "{sort: 'name'}",
    "switch the value": "{value: 'samples'}",
    "open the call graph": "{view: 'graph'}",
}
# Answers once the next frame has been drawn.
AFTER_PAINT = """const done = arguments[0];
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));"""


def write_profile(path: Path) -> None:
    """Distinct walks of 10 to 40 frames through a call graph, in the binary CPU format."""
    chance = random.Random(1)
    callees = [chance.sample(range(FUNCTIONS), 6) for _ in range(FUNCTIONS)]
    stacks: set[tuple[int, ...]] = set()
    while len(stacks) < STACKS:
        walk = [0]
        for turn in chance.choices(range(6), [32, 16, 4, 2, 1, 1], k=chance.randrange(9, 40)):
            walk.append(callees[walk[-1]][turn])
        stacks.add(tuple(reversed(walk)))
    words = [0, 3, 0, 10_000, 0]
    for leaf, *callers in sorted(stacks):
        words += [chance.randint(1, 9), 1 + len(callers), 0x400000 + 16 * leaf,
                  *(0x400001 + 16 * caller for caller in callers)]
    path.write_bytes(struct.pack(f"<{len(words) + 3}Q", *words, 0, 1, 0))


def time_page(page: Path, runs: int) -> dict[str, tuple[float, float]]:
    """For each action, the time until it is drawn, and the CPU time of the page's thread."""
    from browser import start_browser  # Selenium is installed only by now.

    scripts = {name: f"const start = performance.now(); update({change});"
               for name, change in ACTIONS.items()}
    best: dict[str, tuple[float, float]] = {}
    with start_browser() as browser:
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(runs):
            browser.get("about:blank")
            browser.get(page.as_uri())
            used = 0.0  # The page's count begins when it is opened.
            for name, script in {"open": "const start = 0;", **scripts}.items():
                wall = float(browser.execute_async_script(script + AFTER_PAINT))
                metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
                cpu = next(m["value"] for m in metrics if m["name"] == "TaskDuration") - used
                used += cpu
                old_wall, old_cpu = best.get(name, (wall, cpu))
                best[name] = min(wall, old_wall), min(cpu, old_cpu)
    return best


def run(bench: Bench) -> None:
    bench.install("chromium", "chromium-driver", "python3-selenium")
    profile, page = bench.work / "web.prof", bench.work / "web.html"
    write_profile(profile)
    writing = bench.measure(
        Command([bench.prefix / "bin/pprof", "--html", f"--output={page}", profile]))
    print(f"\npprof --html: {writing.cpu:.2f} s of CPU time, {page.stat().st_size / 1e6:.1f} MB")
    # Only Debian's own Python has Debian's Selenium.
    subprocess.run(["/usr/bin/python3", "-m", "suites.web", page, str(bench.runs)], check=True,
                   cwd=HERE)


if __name__ == "__main__":
    times = time_page(Path(sys.argv[1]), int(sys.argv[2]))
    print_table(f"The web view on {STACKS:,} stacks",
                ["Action", "Seconds until drawn", "CPU seconds of the page's thread", "Target"],
                [[name, wall, cpu, verdict(wall, 2) if name == "open" else ""]
                 for name, (wall, cpu) in times.items()])
