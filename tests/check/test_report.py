"""The report, in Chromium where there is one."""

import json
import os
import shutil
import stat
import subprocess

import pytest
from job.folders import save
from made_sets import check, texture, textures, write

from pixmill.engine import PixmillError
from pixmill.engine.inspect.check import report
from pixmill.engine.job.summary import Failure

MARKUP = "<img src=x onerror=alert(1)><!--<script>"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


class Browser:
    """By the DevTools protocol, on a pipe."""

    def __init__(self, program, profile):
        words = [program, "--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        words += [*QUIET.split(), "--disable-component-update", *["--no-sandbox"] * (os.geteuid() == 0)]
        redirected = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *words]
        self.process = subprocess.Popen(redirected, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events, self._session, self._unread = [], {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (answer := self._next()):
            pass
        return answer["result"]

    def _next(self):
        while b"\0" not in self._unread:
            more = self.process.stdout.read1()
            assert more, "the browser has gone"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append((message := json.loads(text)).get("method"))
        return message

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in self.events:
            self._next()

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert not {"Runtime.exceptionThrown", "Log.entryAdded"} & set(self.events)
        assert "exceptionDetails" not in answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    with browser.process:
        yield browser
        browser.process.terminate()


def test_pictures_labels_and_plots_show_and_text_stays_text(browser, src, tmp_path):
    textures(src, "train/a.png", "train/b.png")
    save(src / f"val/{MARKUP}.png", texture(0))
    write(src / "train/a.caption", caption := f"</script>{MARKUP} &amp; $style")
    write(src / "train/b.txt", "0 0.95 0.5 0.2 0.2\n")
    write(src / "data.yaml", f"train: train\nval: val\nnames: [{json.dumps(MARKUP)}]\n")
    check(src, page := tmp_path / "report.html")
    browser.open(page)
    assert browser.texts("#leaks .name") == [f"val/{MARKUP}.png", "train/a.png"]
    assert browser.texts("#leaks .caption") == [caption]
    assert MARKUP in browser.texts("td") and not browser.texts("img") and len(browser.texts("script")) == 2
    first, second = browser.value(
        "[...leaks.querySelectorAll('image')].map((it) => it.getBoundingClientRect().toJSON())"
    )
    assert first["top"] == second["top"] and 100 < first["width"] < second["left"] - first["left"]
    decoded = "(it) => { const copy = new Image(); copy.src = it.href.baseVal; "
    decoded += "return copy.decode().then(() => copy.width) }"
    assert browser.value(f"Promise.all([...leaks.querySelectorAll('image')].map({decoded}))") == [200, 200]
    assert browser.value("document.querySelector('#labels .faulty polygon').getAttribute('points')") == (
        "170,60 210,60 210,90 170,90"
    )
    assert {"Inputs", "Shorter side, in pixels", "Images", "Class"} <= set(browser.texts(".plot text"))
    assert browser.texts("#leaks code") == [f"pixmill run {src} clean --dedupe"]


def test_a_hundred_thousand_findings_are_paged_and_searched(browser, src, tmp_path):
    textures(src, "a.png")
    found = check(src)
    found.summary.failures = [Failure(f"{n:06}.jpg", "the file is empty") for n in range(100_000)]
    report.write_report(str(page := tmp_path / "report.html"), 0o644, found, None, None)
    browser.open(page)
    assert browser.value("document.querySelectorAll('*').length") < 1000
    browser.value("failures.querySelector('.pager button:last-child').click()")
    assert browser.texts("#failures .name")[0] == "000012.jpg"
    browser.value("const box = failures.querySelector('input'); box.value = '099999'; box.oninput()")
    assert browser.texts("#failures .finding code") == [f"pixmill run {src} clean --exclude ./099999.jpg"]


def test_a_set_with_nothing_to_show(browser, src, tmp_path):
    write(src / "empty.png", "")
    check(src, page := tmp_path / "report.html")
    browser.open(page)
    assert browser.texts("section .name") == ["empty.png"]


def test_thumbnails_are_shared_out_and_as_private_as_their_inputs(src, tmp_path, monkeypatch):
    textures(src, "a.png", "b.png", "c.png")
    for name in "abc":
        shutil.copy(src / f"{name}.png", src / f"{name}2.png")
    save(src / "small.png", texture(9, 8, 8))
    (src / "small.png").chmod(0o600)
    monkeypatch.setattr(report, "MOST_THUMBNAILS", 3)
    check(src, page := tmp_path / "report.html")
    facts = json.loads(page.read_text().partition('id="facts">')[2].partition("</script>")[0])
    assert [each[0] for each in facts["inputs"] if each[-1]] == ["a.png", "a2.png", "small.png"]
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    with pytest.raises(PixmillError, match=r"ends in \.html"):
        check(src, src / "a.png")
