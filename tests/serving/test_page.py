import shutil

import httpx
import pytest

pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.mark.filterwarnings("ignore:::gradio.queueing")
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_in_a_browser(serving, trained):
    row, markup = trained[1].database.tables["餐厅"][0], '<img src="/x"> **${1+1}** {{value}}'
    expect, requested = playwright.expect, []
    expect.set_options(timeout=120_000)
    with serving(token="secret", page=True) as url, playwright.sync_playwright() as driver:
        assert httpx.get(url, trust_env=False).status_code == 401
        assert httpx.post(f"{url}/gradio_api/upload", auth=("", "secret"), trust_env=False).status_code == 404
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(http_credentials={"username": "anyone", "password": "secret"})
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(url)

        def say(text):
            page.locator("#message input").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator("#chat p.user").last).to_have_text(text)

        say(f"我想找一家餐厅，想吃{row['菜系']}，在{row['区域']}。")
        expect(page.locator("#state")).to_contain_text(row["菜系"])
        expect(page.locator("#matches tr.entity")).to_contain_text(row["名称"])
        say("它的电话是什么？")
        expect(page.locator("#chat p.bot").last).to_contain_text(row["电话"])
        page.get_by_text("Start over").click()
        expect(page.locator("#chat p")).to_have_count(0)
        say(markup)
        expect(page.locator("#chat img")).to_have_count(0)
        browser.close()
    assert [address for address in requested if not address.startswith((url, "data:", "blob:"))] == []
