"""Links, the back button, keys and the focus."""

from page_case import SERVICE, PageTest, browser, write_stacks
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

DEEP = ";".join(f"level{i}" for i in range(90))
LONG = write_stacks("long.prof", {
    f"main;{DEEP}": 500_000, **{f"main;each;row{i}": 1000 - i for i in range(2, 900)}})


class Links(PageTest):
    def test_a_deep_zoom_is_in_view_after_a_reload(self):
        self.open(LONG)
        self.press("/", "level70", Keys.ENTER, Keys.ENTER, Keys.ESCAPE)
        self.assertEqual(len(self.state()["zoom"].split(".")), 72)
        browser.refresh()
        self.assertIn("level70", [text for text, _ in self.painted()])
        self.assertRegex(self.status(), "^level70: ")

    def test_a_far_row_is_in_view_and_marked_after_a_reload(self):
        for row in "row61", "row351", "row880":
            self.open(LONG, state=f"view=table&fn={row}")
            self.assertEqual(self.texts("#table [aria-selected] .name"), [row])
            self.assertTrue(self.is_in_view("#table [aria-selected]"))
        browser.execute_async_script("""const done = arguments[0], table = byId('table');
            (function up() {
              table.scrollTop = 0;
              if (table.querySelector('td').textContent === 'level89') done();
              else requestAnimationFrame(up);
            })()""")
        self.assertEqual(self.texts("#table td.name")[1:898], [f"row{i}" for i in range(2, 899)])

    def test_rows_fill_a_tall_window(self):
        self.resize(1280, 3000)
        self.open(LONG, state="view=table")
        self.assertGreater(self.script("return byId('table').scrollHeight"), 3000)

    def test_a_chosen_frame_survives_a_reload(self):
        self.open(write_stacks("twice.prof", {"main;a;leaf": 70, "main;b;leaf": 30}))
        canvas = self.find("#flame-canvas").size
        self.point_at_frame(3).move_by_offset(canvas["width"] - 30, 0).key_down(Keys.SHIFT) \
            .click().key_up(Keys.SHIFT).perform()
        browser.refresh()
        self.assertRegex(self.status(), r"^leaf: 300 ms")
        self.press(Keys.UP)
        self.assertEqual(self.state()["fn"], "b")

    def test_the_graphs_zoom_and_place_survive_a_reload(self):
        self.open(LONG, state="view=graph")
        self.press("3", "+", "+")
        ActionChains(browser, duration=0).click_and_hold(self.find("#graph")) \
            .move_by_offset(-70, 0).release().perform()
        before = self.find(".node").rect
        browser.refresh()
        for key, value in self.find(".node").rect.items():
            self.assertAlmostEqual(value, before[key], delta=2)

    def test_back_undoes_a_search_or_a_selection_on_a_fresh_page(self):
        for state, keys in ("", ["/", "row"]), ("", [Keys.DOWN] * 2), ("view=table", [Keys.DOWN]):
            self.open(LONG, state=state)
            fresh = self.state()
            self.press(*keys)
            self.assertNotEqual(self.state(), fresh)
            browser.back()
            self.assertTrue(browser.current_url.startswith(self.url))
            self.assertEqual(self.state(), fresh)

    def test_back_keeps_the_theme(self):
        self.open(*SERVICE, state="theme=light")
        self.point_at_frame(2).click().perform()
        self.press("d")
        browser.back()
        self.assertEqual(self.state(), dict(theme="dark"))
        browser.get(f"{self.url}#theme=light")
        self.assertEqual(self.find("html").get_attribute("data-theme"), "light")

    def test_a_zoom_stays_in_another_value_or_says_why_not(self):
        self.open(*SERVICE, state="value=wall")
        self.press("/", "AwaitStore", Keys.ENTER, Keys.ENTER, Keys.ESCAPE)
        Select(self.find("#value")).select_by_value("calls")
        self.assertEqual([text for text, _ in self.painted()][::2],
                         ["all", "Serve", "Handle", "AwaitStore"])
        Select(self.find("#thread")).select_by_value("indexer")
        self.assertIn("AwaitStore has no calls in this thread", self.find("#notice").text)
        Select(self.find("#thread")).select_by_value("")
        Select(self.find("#value")).select_by_value("wall")
        self.assertFalse(self.find("#notice").is_displayed())
        self.assertNotIn("Walk", [text for text, _ in self.painted()])

    def test_a_link_that_names_a_function_by_its_address_finds_it(self):
        self.open(*SERVICE)
        address = self.script("return data.functions[functionsByName.get('Walk')].address")
        browser.get(f"{self.url}#fn=Walk@{address}")
        self.assertEqual(self.find("aside h2").text, "Walk")


class Keyboard(PageTest):
    def focused(self):
        return self.script("const {id, textContent} = document.activeElement;"
                           "return id || textContent")

    def test_keys_after_a_search_act_on_the_match(self):
        self.open(LONG)
        self.press("/", "level5$", Keys.ENTER, Keys.DOWN)
        self.assertEqual(self.state()["fn"], "level6")
        self.press("/", "row899", Keys.ENTER, Keys.ENTER)  # Too narrow to be drawn.
        self.assertEqual([text for text, _ in self.painted()][::2],
                         ["all", "main", "each", "row899"])

    def test_the_side_panel_and_the_lists_keep_their_keys(self):
        self.resize(1280, 400)
        self.open(*SERVICE, state="fn=Spin")
        self.find("aside h2").click()
        self.press(Keys.DOWN, Keys.DOWN)
        browser.execute_async_script("""const done = arguments[0];
            (function wait() { byId('details').scrollTop > 0 ? done() : setTimeout(wait, 20); })()
            """)
        self.assertEqual(self.state(), dict(fn="Spin"))
        self.script("byId('thread').focus()")
        self.press("indexer")
        self.assertEqual(self.state(), dict(fn="Spin", thread="indexer"))

    def test_the_focus_stays_near(self):
        self.open(LONG, state="fn=each")
        self.find("#callees .more").send_keys(Keys.ENTER)
        self.assertEqual(self.focused(), "row10")
        self.press("2", Keys.ENTER)
        self.assertEqual(self.focused(), "source")
        self.press("1", Keys.ENTER)
        self.find("#reset-zoom").send_keys(Keys.ENTER)
        self.assertEqual(self.focused(), "flame")
