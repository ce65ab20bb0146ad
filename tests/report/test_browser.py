"""The report as Chromium lays it out. Skipped where there is none."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import surefoot

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
LABEL = "</svg><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}" + "w" * 80
MEASURE = """<script>
const all = (page, selector) => [...page.querySelectorAll(selector)];
onload = () => { document.title = JSON.stringify(all(document, "iframe").map(frame => {
  const page = frame.contentDocument, width = page.documentElement.clientWidth;
  const outside = all(page, "article *").filter(part => part.getBoundingClientRect().right > width);
  const dots = all(page, "circle").map(dot => dot.getBoundingClientRect().left);
  return {outside: outside.map(part => part.tagName), dots, text: page.body.innerText,
    active: page.querySelectorAll("img, script").length,
    loaded: frame.contentWindow.performance.getEntriesByType("resource").length};
}))}</script>"""

pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")


def chromium(folder, *arguments):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *OFFLINE.split(), *as_root, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    chosen = np.random.default_rng(0).random(600) < 0.3
    table = {LABEL: [LABEL] * 600, "action": np.where(chosen, LABEL, "usual"), "<b>": 1234.5 * chosen}
    path = tmp_path_factory.mktemp("report") / "report.html"
    surefoot.fit(surefoot.read(table, state=LABEL, reward="<b>", one_step=True)).report(path)
    return path


def test_it_fits_a_phone_and_a_desk_and_labels_stay_text(report):
    page = html.escape(report.read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (340, 600, 1200))
    (host := report.with_name("host.html")).write_text(f'<meta charset="utf-8">{frames}{MEASURE}', "utf-8")
    title = re.search("<title>(.*?)</title>", chromium(report.parent, "--dump-dom", host.as_uri()))[1]
    views = json.loads(html.unescape(title))
    assert len(views) == 3
    for view in views:
        assert (view["outside"], view["active"], view["loaded"]) == ([], 0, 0)
        assert f"set action to {LABEL}" in view["text"]
        assert view["dots"][0] < view["dots"][1]


def test_it_prints_on_a_few_pages(report):
    chromium(report.parent, f"--print-to-pdf={report.with_suffix('.pdf')}", report.as_uri())
    assert 1 <= len(re.findall(rb"/Type /Page\b", report.with_suffix(".pdf").read_bytes())) <= 3
