"""What the tests of the web view share: one browser, the profiles, and ways to read the page."""

import atexit
import functools
import json
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from browser import start_browser
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

PREFIX = Path(os.environ["TALLY_PREFIX"])
PROGRAMS = Path(__file__).resolve().parent / "programs"
WORK = Path(tempfile.mkdtemp(prefix="tallyprof-test-"))
atexit.register(shutil.rmtree, WORK)
os.environ.update(PATH=f"{PREFIX}/bin:{os.environ['PATH']}", LIBRARY_PATH=f"{PREFIX}/lib",
                  LD_LIBRARY_PATH=f"{PREFIX}/lib")
BUILD = ["gcc", "-g", "-O1", "-finstrument-functions", "-pthread"]
FAST = ["-O2", "-include", PREFIX / "include/tallyprof/fast_counts.h", f"-I{PREFIX}/include"]
DETAILS = dict(CPUPROFILE_WALL="1", CPUPROFILE_TIMING="1", CPUPROFILE_CONTEXTS="1")

SHOP = ["shop", "all.prof"]
SERVICE = ["service", "service20.prof"]
SERVICE_DOUBLED = ["--diff_base=service20.prof", "service", "service40.prof"]
INDEX = ["index", "index.prof"]


def run(*words, **env):
    return subprocess.run(words, cwd=WORK, env={**os.environ, **env}, check=True, timeout=300,
                          capture_output=True, text=True).stdout


def report(*arguments):
    return json.loads(run("pprof", "--json", *arguments))


def write_stacks(name, stacks):
    """A symbolized profile. `stacks` has the samples, of 10 ms, by names from the root: a;b;c."""
    functions = sorted({function for stack in stacks for function in stack.split(";")})
    addresses = {function: 0x1000 + 16 * i for i, function in enumerate(functions)}
    symbols = "".join(f"0x{address:016x} {function}\n" for function, address in addresses.items())
    words = [0, 3, 0, 10_000, 0]
    for stack, samples in stacks.items():
        frames = [addresses[function] for function in reversed(stack.split(";"))]
        words += [samples, len(frames), *frames]
    (WORK / name).write_bytes(f"--- symbol\nbinary=app\n{symbols}---\n--- profile\n".encode() +
                              struct.pack(f"<{len(words) + 3}Q", *words, 0, 1, 0))
    return name


@functools.lru_cache(maxsize=None)
def page_of(*arguments):
    page = WORK / f"page{page_of.cache_info().misses}.html"
    run("pprof", "--html", f"--output={page}", *arguments)
    return page


def record_profiles():
    for name in "shop", "slow", "service":
        run(*BUILD, PROGRAMS / f"{name}.c", "-o", name, "-lprofiler")
    run("./shop", "100", CPUPROFILE="all.prof", **DETAILS)
    run("./shop", "30", CPUPROFILE="plain.prof")
    run("./slow", CPUPROFILE="slow.prof", CPUPROFILE_TIMING="1")
    for requests in "20", "40":
        run("./service", requests, CPUPROFILE=f"service{requests}.prof",
            CPUPROFILE_FREQUENCY="1000", **DETAILS)
    run("g++", "-std=c++17", *BUILD[1:], *FAST, PROGRAMS / "index.cc", "-o", "index", "-lprofiler")
    run("./index", "100", CPUPROFILE="index.prof", CPUPROFILE_FREQUENCY="1000")


record_profiles()
browser = start_browser()
atexit.register(browser.quit)


class PageTest(unittest.TestCase):
    """Every test also checks that the console is empty, and that only the page was fetched."""

    def setUp(self):
        self.resize(1280, 800)
        browser.get_log("performance")
        self.url = None
        self.opened = set()

    def tearDown(self):
        self.assertEqual(browser.get_log("browser"), [])
        events = [json.loads(entry["message"])["message"]
                  for entry in browser.get_log("performance")]
        fetched = {event["params"]["request"]["url"] for event in events
                   if event["method"] == "Network.requestWillBeSent"}
        self.assertEqual({url for url in fetched if not url.startswith(("data:", "chrome"))},
                         (self.opened | {self.url}) - {None})

    def open(self, *arguments, state=""):
        self.url = page_of(*arguments).as_uri()
        self.opened.add(self.url)
        browser.get("about:blank")
        browser.get(f"{self.url}#{state}")

    def resize(self, width, height):
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", dict(
            width=width, height=height, deviceScaleFactor=1, mobile=False))

    def script(self, text, *arguments):
        return browser.execute_script(text, *arguments)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((each) => each.textContent)", selector)

    def status(self):
        return self.texts("#status")[0]

    def figures(self, selector="#figures"):
        return dict(zip(self.texts(f"{selector} dt"), self.texts(f"{selector} dd")))

    def is_in_view(self, selector):
        """Whether all of it is inside its tab, or the side panel, and inside the window."""
        return self.script("""const element = document.querySelector(arguments[0]);
            const inner = element.getBoundingClientRect();
            const outer = element.closest('section, aside, body').getBoundingClientRect();
            return inner.width > 0 && inner.top >= outer.top - 1 && inner.left >= outer.left - 1 &&
                inner.bottom <= outer.bottom + 1 &&
                inner.right <= Math.min(outer.right, innerWidth) + 1""", selector)

    def painted(self):
        """The texts on the flame graph's canvas, from the top, each with its opacity."""
        return self.script("""const texts = [], context = byId('flame-canvas').getContext('2d');
            context.fillText = (text) => text && texts.push([text, context.globalAlpha]);
            render();
            delete context.fillText;
            return texts""")

    def find(self, selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    def rows(self, table):
        return browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))", f"{table} tbody tr")

    def column(self, table, index):
        return {row[0]: row[index] for row in self.rows(table)}

    def press(self, *keys):
        ActionChains(browser).send_keys(*keys).perform()

    def state(self):
        return {key: values[0]
                for key, values in parse_qs(urlsplit(browser.current_url).fragment).items()}

    def point_at_frame(self, depth):
        canvas = self.find("#flame-canvas")
        return ActionChains(browser).move_to_element_with_offset(
            canvas, 10 - canvas.size["width"] // 2, 20 + 20 * depth - canvas.size["height"] // 2)
