"""A real JupyterLab with a notebook open, for tests. It reaches nothing but its own port."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
from page_server import until
from playwright.sync_api import expect

OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--ServerApp.jpserver_extensions={'jupyter_lsp': False, 'jupyter_server_terminals': False}",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {"apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False}}


@contextmanager
def notebook_of(browser, cells, settings=None):
    """Yield a page with the cells in it, not yet run."""
    home, made = Path("jupyter").resolve(), nbformat.v4.new_notebook()
    made.cells = list(map(nbformat.v4.new_code_cell, cells))
    made.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3 (ipykernel)",
        "language": "python",
    }
    nbformat.write(made, "test.ipynb")
    for name, values in (SETTINGS | (settings or {})).items():
        path = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(home))
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *OPTIONS], env=environment)
    context, strays = browser.new_context(viewport={"width": 1300, "height": 1400}), []
    try:
        about = json.loads(
            until(lambda: "".join(map(Path.read_text, home.glob("jpserver-*.json"))))
        )
        origin, page = f"http://127.0.0.1:{about['port']}", context.new_page()
        page.on(
            "request",
            lambda sent: (
                origin in sent.url or sent.url.startswith("data:") or strays.append(sent.url)
            ),
        )
        page.goto(f"{origin}/lab/tree/test.ipynb?token={about['token']}")
        expect(page.get_by_role("button", name="| Idle")).to_be_visible(timeout=120_000)
        yield page
        assert not strays
    finally:
        context.close()
        server.terminate()
        server.wait()


def run_cell(page, at):
    """Gives the cell."""
    cell = page.locator(".jp-Notebook .jp-Cell").nth(at)
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")
    return cell
