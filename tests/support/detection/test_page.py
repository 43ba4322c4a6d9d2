"""The page in a browser. These need playwright, and Chromium on the PATH."""

import re
import shutil

import pytest
from test_server import server  # noqa: F401

api = pytest.importorskip("playwright.sync_api")
if not (BROWSER := shutil.which("chromium") or shutil.which("chromium-browser")):
    pytest.skip("no Chromium", allow_module_level=True)
pytestmark = pytest.mark.slow
expect = api.expect
WRAPPED = (
    "The board thanked all of the staff for their work. Barack\n"
    "Obama then spoke about Kenya for an hour or so to the crowd."
)


@pytest.fixture(scope="module")
def phone():
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        yield browser.new_context(viewport={"width": 375, "height": 667})


@pytest.fixture
def page(phone, server):  # noqa: F811
    expect.set_options(timeout=20_000)
    with phone.new_page() as page:
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        expect(page.locator("#map thead")).to_contain_text("Jordan")
        yield page


def test_a_wrapped_sentence_is_mapped_whole(page):
    page.fill("#text", WRAPPED)
    page.locator("#result span", has_text="Barack").click()
    expect(page.locator("#map thead")).to_contain_text("BarackObamathenspoke")


def test_an_error_takes_the_old_results_away_until_it_is_over(page):
    page.route("**/detect", lambda route: route.abort())
    page.fill("#text", "We flew to Oslo.")
    expect(page.locator("#error")).to_contain_text("does not answer")
    expect(page.locator("#error")).to_be_in_viewport()
    expect(page.locator("mark, #map table")).to_have_count(0)
    page.unroute("**/detect")
    page.fill("#text", "it rained")
    expect(page.locator("#count")).to_have_text("none found")
    expect(page.locator("#error")).to_be_empty()


def test_after_the_back_button_the_results_are_those_of_the_text(page):
    page.fill("#text", "We flew to Oslo.")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#result")).to_have_text(page.input_value("#text"))


def test_the_keyboard_chooses_a_sentence_and_then_reaches_its_map(page):
    page.fill("#text", "We flew to Oslo. It rained in Rome. They left.")
    expect(page.locator("#map thead")).to_contain_text("Oslo")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#map thead")).to_contain_text("Rome")
    page.keyboard.press("Tab")
    expect(page.locator("#map")).to_be_focused()
    expect(page.locator("#map thead")).to_contain_text("Rome")
    assert float(page.locator("mark").first.get_attribute("data-score")) > 0.5


def test_a_long_map_keeps_its_labels_in_view_and_says_where_it_is_cut(page):
    page.fill("#text", "we met Ada and " * 62)
    expect(page.locator("#cut")).to_contain_text("first 240 tokens")
    page.locator("#map").scroll_into_view_if_needed()
    page.evaluate("document.getElementById('map').scrollTo(900, 900)")
    expect(page.locator("#map th", has_text="inactive")).to_be_in_viewport()
    expect(page.locator("#map tbody th").nth(42)).to_be_in_viewport()


def test_on_a_phone_a_map_fits_or_says_that_it_scrolls(page):
    expect(page.locator("#more")).to_be_empty()
    assert page.evaluate("map.scrollWidth <= map.clientWidth")
    page.fill("#text", "They say that we met in Mecklenburg-Vorpommern and " * 3)
    expect(page.locator("#more")).to_contain_text("sideways")
    expect(page.locator("#map thead")).to_contain_text("Mecklenburg-Vorpommern")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_row_is_put_into_words(page):
    expect(page.locator("#reading")).to_contain_text("“Michael Jeffrey Jordan” is a")
    page.locator("#map tbody th", has_text="born").click()
    expect(page.locator("#reading")).to_contain_text("no mention starts there")


def test_the_chosen_sentence_stays_chosen_and_in_view_through_edits(page):
    before = "It rained all day. " * 20
    page.fill("#text", f"{before}We flew to Oslo. They left.")
    page.locator("#result span", has_text="Oslo").dispatch_event("click")
    expect(page.locator(".chosen")).to_be_in_viewport()
    for text, chosen in [
        (f"🎉 Yes. {before}We flew to Oslo. They left.", "We flew to Oslo."),
        (f"🎉 Yes. {before}We flew to Rome. They left.", "We flew to Rome."),
        (f"🎉 Yes. {before}We flew to Rome. Fine.", "We flew to Rome."),
        ("All new. And short.", "All new."),
    ]:
        page.fill("#text", text)
        expect(page.locator("#result")).to_have_text(text)
        expect(page.locator(".chosen")).to_have_text(chosen)
        expect(page.locator(".chosen")).to_be_in_viewport()


def test_focus_outlasts_new_results_and_alt_left_is_the_browsers(page):
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.evaluate("update()")
    expect(page.locator("#result span", has_text="Bulls")).to_be_focused()
    key = "{key: 'ArrowLeft', altKey: true, cancelable: true}"
    assert page.evaluate(f"result.dispatchEvent(new KeyboardEvent('keydown', {key}))")


def test_a_silent_server_is_reported_and_its_late_answer_is_shown(page):
    held = []
    page.clock.install()
    page.route("**/detect", lambda route: held.append(route))
    with page.expect_request("**/detect"):
        page.fill("#text", "We flew to Oslo.")
    page.clock.fast_forward(6000)
    expect(page.locator("#error")).to_contain_text("still waiting")
    held[0].continue_()
    expect(page.locator("#result")).to_have_text("We flew to Oslo.")
    expect(page.locator("#error")).to_be_empty()


def test_too_much_text_is_told_the_limit_in_words(page):
    page.evaluate("text.hidden = true; text.value = 'word '.repeat(200001); changed()")
    expect(page.locator("#error")).to_contain_text("160,000 words")


def test_the_arrow_keys_choose_a_row(page):
    page.focus("#map")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#reading")).to_contain_text("From “was”")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#reading")).to_contain_text("From “Michael”")


@pytest.mark.parametrize("tapped", ["mark", "tbody th"])
def test_a_tap_brings_the_row_its_answer_and_its_words_into_view(page, tapped):
    page.fill(
        "#text", f"Ada said that {'we met them and ' * 14} flew to New York today."
    )
    expect(page.locator("#map thead")).to_contain_text("today")
    page.locator(tapped, has_text="New").click()
    expect(page.locator("#reading")).to_contain_text("“New York” is a mention")
    expect(page.locator("#reading")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("""() => {
        const cell = document.querySelector(".explained .likely");
        const {x, y} = cell.getBoundingClientRect();
        return document.elementFromPoint(x + 9, y + 9) === cell;
    }""")


def test_a_long_text_says_that_there_is_more_and_keeps_its_place(page):
    expect(page.locator("#rest")).to_be_empty()
    page.fill("#text", text := "We flew to Oslo on Monday.\n" * 18)
    expect(page.locator("#rest")).to_contain_text("more")
    page.evaluate("result.scrollTop = 200")
    page.fill("#text", text + "It rained.")
    expect(page.locator("#result")).to_contain_text("It rained.")
    assert page.evaluate("result.scrollTop") == 200


def test_the_old_map_fades_while_the_next_one_loads(page):
    held = []
    page.route("**/heatmap", lambda route: held.append(route))
    with page.expect_request("**/heatmap"):
        page.locator("#result span", has_text="Bulls").click()
    expect(page.locator("#map")).to_have_css("opacity", "0.4")
    held[0].continue_()
    expect(page.locator("#map")).to_have_css("opacity", "1")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_number_on_the_map_has_enough_contrast(page, theme):
    def luminance(colour):
        scale = 1 if "srgb" in colour else 255
        parts = [float(n) / scale for n in re.findall(r"[\d.]+", colour)]
        r, g, b = (((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05

    page.emulate_media(color_scheme=theme)
    for pair in page.evaluate("""() => {
        const probabilities = [...Array(51)].map((_, i) => [i / 100, 1 - i / 100]);
        draw({tokens: ["a"], starts: probabilities.map(() => 0), probabilities});
        const styles = [...map.querySelectorAll("td")].map(td => getComputedStyle(td));
        return styles.map(style => [style.color, style.backgroundColor]);
    }"""):
        dark, light = sorted(map(luminance, pair))
        assert light / dark >= 4.5


def test_typing_at_once_replaces_the_sample(page):
    page.keyboard.type("Oslo")
    expect(page.locator("#text")).to_have_value("Oslo")


def test_a_new_text_starts_at_the_top_with_its_row_in_sight(page):
    page.fill("#text", "we met Ada and " * 40 + "left.\n" + "It rained.\n" * 20)
    expect(page.locator("#more")).to_contain_text("down")
    page.evaluate("result.scrollTop = 200; map.scrollTo(900, 900)")
    page.fill("#text", "Bo saw Oslo, then " * 30 + "ran!\n" + "So they say!\n" * 20)
    expect(page.locator("#reading")).to_contain_text("From “Bo”")
    assert page.evaluate("[result.scrollTop, map.scrollTop, map.scrollLeft]") == [0] * 3


def test_what_cannot_be_mapped_is_said_in_words(page):
    page.fill("#text", "we met them and " * 62 + "flew to Oslo")
    page.locator("mark", has_text="Oslo").dispatch_event("click")
    expect(page.locator("#reading")).to_contain_text("beyond the first 240 tokens")
    page.fill("#text", "🎉🎉")
    expect(page.locator("#reading")).to_contain_text("only emoji")
    expect(page.locator("#map table")).to_have_count(0)


def test_a_highlight_and_its_cell_round_alike(page):
    found = {"mentions": [{"start": 0, "end": 4, "score": 0.995}]}
    heat_map = {
        "tokens": ["Oslo"],
        "starts": [0],
        "probabilities": [[0.99504, 0.00496]],
    }
    page.route("**/detect", lambda route: route.fulfill(json=found))
    page.route("**/heatmap", lambda route: route.fulfill(json=heat_map))
    page.fill("#text", "Oslo")
    expect(page.locator("#map .likely")).to_have_text(["100"])
    expect(page.locator("mark")).to_have_attribute("data-score", "1.00")


def test_no_more_mentions_are_promised_where_none_were_found(page):
    page.fill("#text", "it rained all day.\n" * 18)
    expect(page.locator("#count")).to_have_text("none found")
    expect(page.locator("#rest")).to_contain_text("more text")


def test_an_error_that_is_not_json_is_put_into_words(page):
    page.route("**/detect", lambda route: route.fulfill(status=502, body="<html>Bad"))
    page.fill("#text", "We flew to Oslo.")
    expect(page.locator("#error")).to_contain_text("(status 502), but not from")
