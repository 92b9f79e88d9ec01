"""Makes explain.png, from a small keyword spotter. Needs TensorFlow, Playwright, Pillow, and Chromium on the PATH."""

import os
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf
from PIL import Image
from playwright.sync_api import sync_playwright

import graphweld as gw

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, Chromium starts only without its sandbox
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def dense(x, units, name):
    with tf.name_scope(name):
        weights = tf.Variable(tf.zeros([x.shape[-1], units]), name="weights")
        return tf.nn.relu(x @ weights + tf.Variable(tf.zeros([units]), name="bias"))


def build():
    audio = tf.compat.v1.placeholder(tf.float32, [None, 256], "audio")
    spectrum = tf.abs(tf.signal.rfft(audio * tf.signal.hann_window(256), name="spectrum"), name="magnitude")
    features = dense(tf.math.log1p(spectrum), 64, "encoder")
    speech = tf.sigmoid(dense(features, 1, "gate"), name="speech")
    rows = tf.where(speech[:, 0] > 0.5, name="voiced_frames")
    scores = tf.nn.softmax(dense(dense(tf.gather(features, rows[:, 0]), 64, "hidden"), 12, "words"))
    tf.identity(tf.math.top_k(scores, 3, name="best_three").indices, "keywords")


def main():
    with tf.Graph().as_default() as graph:
        build()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model, page_file, shot = (Path(folder) / name for name in ("keywords.pb", "page.html", "page.png"))
        model.write_bytes(graph.as_graph_def().SerializeToString())
        page_file.write_text(gw.load(model).explain(fetches=["keywords", "speech"], feeds=["audio"]).as_html(), "utf-8")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET, chromium_sandbox=not IS_ROOT
        )
        page = browser.new_page(viewport={"width": 1200, "height": 780}, device_scale_factor=1.5)
        page.goto(page_file.as_uri())
        page.click(".box.cluster >> nth=1")
        page.mouse.move(0, 0)
        page.screenshot(path=shot)
        colours = Image.open(shot).convert("RGB").quantize(256, dither=Image.Dither.NONE)
        colours.save(Path(__file__).with_name("explain.png"), optimize=True)


if __name__ == "__main__":
    main()
