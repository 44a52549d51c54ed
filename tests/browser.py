"""JupyterLab in Chromium, started as the hand-out's README says."""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(120_000)
        yield page


@contextmanager
def jupyter_lab(handout, settings):
    """Yields the server's address. `settings` is a folder for all that Jupyter stores."""
    command = re.search(r"^jupyter (lab .*)", (handout / "README.md").read_text("utf-8"), re.M)[1]
    options = ["--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1"]
    offline = ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *command.split()[1:], *options, *offline],
        cwd=handout,
        env=os.environ | dict.fromkeys(places, str(settings)),
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )
    try:
        addresses = (re.search(r"(http://127\S+/lab)(\?token=\w+)", x) for x in server.stderr)
        found = next(filter(None, addresses))
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield f"{found[1]}/tree/lab/trpo.ipynb{found[2]}"
    finally:
        server.terminate()
        server.wait()


def command(page, name):
    page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)


def kernel(page, call):
    """Wait for the notebook's session, and call one of its methods."""
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext")
    context = "jupyterapp.shell.currentWidget.sessionContext"
    page.evaluate(f"{context}.ready.then(() => {context}.{call}).then(() => null)")
