import pytest


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file, offline. The test fails if a page logs, raises or asks for anything else."""
    context, trouble = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def opened(html, width=1200):
        path = tmp_path / f"报告 {len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert trouble == []
