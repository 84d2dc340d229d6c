"""In a real browser: Chromium, if it is on the PATH."""

import shutil

import numpy as np
import pytest
from bodies import predicted, walker
from playwright.sync_api import expect, sync_playwright

from rstv_lightning.analysis.summary import Analysis
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.frames import Frame
from rstv_lightning.reports.movement_page import page_video, write_movement_page

HOSTILE = "</title></script><img src=x onerror=alert(1)>{{ 7*7 }}.mp4"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
GREY = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(video, 0, 0, 1, 1);
    return pen.getImageData(0, 0, 1, 1).data[0];
}"""

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


@pytest.fixture(scope="module")
def analysis():
    times, points = walker(seconds=6, rate=25)
    for point in points.values():
        point[:3] = np.nan
    return Analysis(predicted(times, points, video=HOSTILE, size_source="mean body"))


@pytest.fixture(scope="module")
def page(analysis, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "walk.html"
    times = analysis.prediction.time
    frames = (Frame.of(np.full((48, 64, 3), 40 + 80 * (row % 3), np.uint8), time) for row, time in enumerate(times))
    names = analysis.prediction.joint_names.tolist()
    skeleton = Skeleton({name: "pelvis" if place else None for place, name in enumerate(names)})
    write_movement_page(path, analysis, skeleton, page_video(frames, times), (64, 48), True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        surprises = []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: surprises.append(str(what)))
        page.on("request", lambda own: own.url.startswith(("data:", path.as_uri())) or surprises.append(own.url))
        page.goto(path.as_uri())
        yield page
        assert not surprises


def test_a_name_stays_text(page):
    expect(page.locator("h1")).to_have_text(HOSTILE)
    assert page.title() == f"Movement: {HOSTILE}"
    assert page.locator("img").count() == 0


def test_the_video_and_the_angles_follow_the_playhead(page, analysis):
    for row in (40, 41, 102):
        page.locator("#frame").fill(str(row))
        left = analysis.angles["left_knee_flexion"][row]
        expect(page.locator("figure.live output").first).to_have_text(f"{left:.0f}°")
        place = page.locator(".playhead").first.get_attribute("x1")
        assert float(place[:-1]) == pytest.approx(100 * row / (len(analysis.prediction.time) - 1))
        page.evaluate("new Promise(done => video.seeking ? video.onseeked = done : done())")
        assert page.evaluate(GREY) == pytest.approx(40 + 80 * (row % 3), abs=20)
    page.locator("#frame").fill("0")
    expect(page.locator("figure.live output").first).to_have_text("\N{EN DASH}")
    page.locator(".live .chart").first.click()
    assert int(page.input_value("#frame")) == pytest.approx(len(analysis.prediction.time) / 2, abs=12)


def test_it_plays_and_the_figure_turns(page):
    page.locator("#frame").fill("10")
    page.click("#play")
    expect(page.locator("#frame")).not_to_have_value("10", timeout=30000)
    page.click("#play")
    before = page.evaluate("pose.toDataURL()")
    page.locator("#pose").drag_to(page.locator("#pose"), target_position={"x": 20, "y": 20})
    assert page.evaluate("pose.toDataURL()") != before


def test_the_printed_page_has_the_gait_and_its_cautions_but_no_controls(page):
    page.emulate_media(media="print")
    text = " ".join(page.inner_text("body").split())
    for wanted in (
        "Steps a minute 109",
        "Speed, m/s 1.09",
        "Stride length, m 1.20",
        "an average body",
        "not validated",
    ):
        assert wanted in text
    assert page.locator(".cycles .curve").count() == 6
    expect(page.locator("#play")).to_be_hidden()
    page.emulate_media(media="screen")
