"""A person at the review page."""

import json

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 700}}
expect.set_options(timeout=60_000)


class Reviewer:
    def __init__(self, browser, url, name="Ana", **options):
        """With no `name`, the browser does not know one yet."""
        self.page = browser.new_page(**options)
        self.faults, self.requests = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        for event in ("dialog", "pageerror", "console"):
            self.page.on(event, lambda happened: self.faults.append(str(happened)))
        if name:
            self.page.add_init_script(f"localStorage.setItem('reviewer', {json.dumps(name)})")
        self.page.goto(url)

    def shown(self):
        expect(self.page.locator("#work:not([aria-busy]) #document-id")).to_be_visible()
        return self.page.inner_text("#document-id")

    def type(self, *keys):
        for key in keys:
            is_named = key.endswith(("Enter", "Escape", "Tab"))
            (self.page.keyboard.press if is_named else self.page.keyboard.type)(key)

    def press(self, *keys):
        """Type on the document that is shown, and give its id once the next is there."""
        id_ = self.shown()
        self.type(*keys)
        expect(self.page.locator("#document-id")).not_to_have_text(id_)
        return id_

    def choose(self, name, *, saying):
        """Answer the dialog."""
        dialog = self.page.locator("dialog[open]:not([aria-busy])")
        expect(dialog).to_contain_text(saying)
        assert self.fits()
        dialog.get_by_role("button", name=name).press("Enter")

    def is_told(self, text):
        expect(self.page.locator("#saved")).to_contain_text(text)

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
