"""Wall time on the page, by what the threads were doing."""

from page_case import PROGRAMS, PageTest, report, run
from selenium.webdriver import Keys

WAITS = ["--sample_index=wall", "waits", "waits.prof"]


class StatesTest(PageTest):
    @classmethod
    def setUpClass(cls):
        run("gcc", "-g", "-pthread", PROGRAMS.parents[3] / "lib/sampler/programs/waits.c",
            "-o", "waits")
        run("sh", "-c", "echo | tallyprof --wall ./waits")

    def test_a_function_is_split_by_state_and_a_click_keeps_one(self):
        self.open(*WAITS)
        self.press("/", "alternates", "\n")
        states = self.column("#states", 1)
        self.assertLessEqual({"I/O", "sleep"}, set(states))
        self.assertNotIn("lock", states)
        self.find(f"#states tbody tr:nth-child({1 + list(states).index('I/O')})").click()
        self.assertEqual(self.state()["value"], "wall: I/O")
        self.press(Keys.ESCAPE, "2")
        in_io = {row["name"] for row in report("--state=io", *WAITS)["functions"] if row["cum"]}
        shown = set(self.column("#table", 1))
        self.assertLessEqual({"reads", "alternates"}, in_io & shown)
        self.assertNotIn("sleeps", shown)
