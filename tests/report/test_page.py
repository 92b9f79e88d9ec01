"""The page of `explain --html`, in headless Chromium."""

import os
import shutil

import pytest

import graphweld as gw
from tests.corpus import CORPUS, needs_corpus
from tests.models import Frozen, named, placeholder, tf

HOSTILE = "</script><b>"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, Chromium starts only without its sandbox
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET, chromium_sandbox=not IS_ROOT)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens an explanation's page. The test fails if the page reports an error or asks for another file."""
    page, file = browser.new_page(viewport={"width": 1280, "height": 800}), tmp_path / "page.html"
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(explanation):
        file.write_text(explanation.as_html(), "utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert (problems, set(requests)) == ([], {file.as_uri()})


def split():
    x = tf.tanh(placeholder("x", [4]), name="first")
    named("y", tf.sin(tf.raw_ops.TopKV2(input=x, k=2, name="top").values, name="last"))


def test_clicking_gives_reasons(opened, tmp_path):
    page = opened(Frozen(tmp_path, split).load().explain(fetches=["y"]))
    assert [page.locator(f".box.{kind}").count() for kind in ("cluster", "host", "idle")] == [2, 1, 2]
    page.click(".box.host")
    assert page.inner_text("#panel h2") == "top" and "has only a host kernel" in page.inner_text("#panel")
    page.click(".box.cluster >> nth=1")
    assert page.locator(".finding .label").all_text_contents() == ["first", "top", "last"]
    page.click(".finding button.host")
    assert "TopKV2" in page.text_content(".box.chosen")
    page.click("text=Back")
    assert page.inner_text("#panel h2") == "cluster_1"


def test_search(opened, tmp_path):
    page = opened(Frozen(tmp_path, split).load().explain(fetches=["y"]))
    page.keyboard.press("/")
    page.keyboard.type("SIN")
    assert page.locator("#panel .label").all_text_contents() == ["last"]
    assert page.text_content(".box.match").startswith("cluster_1")
    page.fill("#search", "y")
    page.keyboard.press("Enter")
    assert "only passes a value on" in page.inner_text("#panel")
    page.fill("#search", "absent")
    assert page.inner_text("#panel h2") == "No node found"
    page.keyboard.press("Escape")
    assert page.input_value("#search") == "" and page.locator(".filtered").count() == 0


def test_zooming_and_panning(opened, tmp_path):
    page = opened(Frozen(tmp_path, split).load().explain(fetches=["y"]))
    box = page.locator(".box.host rect")

    def place():
        bounds = box.bounding_box()
        return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2, bounds["width"]

    (x, y, width), start = place(), page.get_attribute("#view", "transform")
    page.mouse.move(x, y)
    page.mouse.wheel(0, -300)
    page.wait_for_selector(f"#view:not([transform='{start}'])")
    assert place()[:2] == pytest.approx((x, y), abs=2) and place()[2] > 1.5 * width
    page.mouse.down()
    page.mouse.move(x + 90, y - 40, steps=3)
    page.mouse.up()
    assert place()[:2] == pytest.approx((x + 90, y - 40), abs=2)
    assert page.locator(".box.chosen").count() == 0
    page.click("#fit")
    assert place() == pytest.approx((x, y, width), abs=2)
    page.click("#zoom-out")
    assert place()[2] < 0.8 * width


def test_hostile_names_show_as_text(opened, tmp_path):
    frozen = Frozen(tmp_path, split)
    definition = frozen.graph.as_graph_def()
    for node in definition.node:
        node.name = HOSTILE if node.name == "top" else node.name
        node.input[:] = [HOSTILE if source == "top" else source for source in node.input]
    path = tmp_path / "<b>$title.pb"
    path.write_bytes(definition.SerializeToString())
    page = opened(gw.load(path).explain(fetches=["y"], node=HOSTILE))
    assert page.inner_text("h1") == path.name and page.inner_text("#panel h2") == HOSTILE
    assert page.locator(".box.chosen text").all_text_contents() == ["TopKV2", HOSTILE]
    page.fill("#search", HOSTILE)
    assert page.locator("#panel .label").all_text_contents() == [HOSTILE]
    assert page.locator("b").count() == 0


def test_a_graph_without_work(opened, tmp_path):
    page = opened(Frozen(tmp_path, lambda: tf.no_op(name="nothing")).load().explain(targets=["nothing"]))
    assert page.inner_text("header p").startswith("0 clusters") and page.locator(".box").count() == 0


@needs_corpus
def test_six_thousand_nodes(opened):
    page = opened(gw.load(CORPUS / "clustering" / "opens2s_gnmt_mixed_precision.pbtxt.gz").explain(policy="xla"))
    assert page.locator(".box.cluster").count() == 30 and page.locator(".box").count() < 160
    page.click("#panel button.cluster >> nth=0")
    chosen, window = page.locator(".box.chosen").bounding_box(), page.locator("#picture").bounding_box()
    assert chosen["width"] > 100 and window["y"] < chosen["y"] < window["y"] + window["height"]
    page.fill("#search", "StackPushV2")
    assert page.locator("#panel .row").count() == 40 and page.locator(".box.match").count() > 1
    page.keyboard.press("Enter")
    assert "it works on a stack" in page.inner_text("#panel").lower()
    page.click("#fit")
    page.click(".box.host >> nth=5")
    assert page.locator("#panel .finding").count() >= 1
