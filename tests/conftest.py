import os

# Tests run a process to a core, and on such small arrays the libraries' own threads only compete.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["NEXTLABEL_ENCODER"] = "none"  # the encoder's own tests name it
os.environ["NEXTLABEL_STRONG_ENCODER"] = "0"

import csv
import io
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from page_server import Server, chromium, in_a_thread
from recording_proxy import RecordingProxy

from nextlabel.cli import main
from nextlabel.web.refit_scheduler import RefitScheduler
from nextlabel.web.session import Site

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

TOPICS = {
    "billing": ["invoice", "refund", "charged", "payment"],
    "bug": ["crash", "error", "freezes", "broken"],
    "other": ["thanks", "guide", "webinar", "partner"],
}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


IN_CI = os.environ.get("CI", "").lower() not in ("", "0", "false")
SKIPS_ALLOWED_IN_CI = ("needs a real server",)


def _fail_if_skipped_in_ci(report):
    """CI has everything, so a skip there means that a download or an install has broken."""
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not reason.endswith(SKIPS_ALLOWED_IN_CI):
            report.outcome, report.longrepr = "failed", f"No test may skip in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Run a command. It must succeed, unless `fails` gives words that its error must hold."""

    def run(*arguments, fails=None):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert bool(outcome.code) == (fails is not None), outcome.err
        assert (fails or "") in outcome.err
        return outcome

    return run


@pytest.fixture
def serve():
    """Start a command that serves the page, in a process of its own."""
    started = []

    def start(*arguments, **options):
        started.append(Server(*arguments, **options))
        return started[-1]

    yield start
    for server in started:
        if server.process.poll() is None:
            server.stop()


@pytest.fixture
def serve_early(cli, monkeypatch):
    """Serve a project, or a file with `init`'s options, as it is before its model is ready.

    That needs no further process, so it costs a tenth of what `serve` does.
    """
    monkeypatch.setattr(RefitScheduler, "run", lambda self: None)

    def start(source, *options, overlap=None):
        if not (folder := Path(source).with_suffix(".nextlabel").resolve()).exists():
            cli("init", source, *options)
        return stack.enter_context(in_a_thread(Site(folder, overlap=overlap)))

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a tab. No tab may throw, break its content policy or reach beyond its server.

    With a link or some settings, the tab is in a browser of its own.
    """
    contexts, faults = [browser.new_context()], []

    def open_tab(server, link=None, **settings):
        if link or settings:
            contexts.append(browser.new_context(**settings))
        page = contexts[-1 if link or settings else 0].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(link or server.link)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    """Processes that the test starts have an empty home folder, and reach only this proxy."""
    # Every other variable goes: ONNX Runtime keeps quiet by itself if it sees one that CI sets.
    for name in os.environ.keys() - {"PATH", "PYTHONPATH", "SYSTEMROOT", "OMP_NUM_THREADS"}:
        monkeypatch.delenv(name)
    with RecordingProxy(tmp_path / "home") as proxy:
        for name, value in proxy.environment.items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def write_csv():
    def write(path, rows):
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture
def tickets():
    """300 distinct texts, and their classes."""
    random = np.random.default_rng(0)
    labels = random.choice(list(TOPICS), 300).tolist()
    filler = [a + b for a in ("ka", "lo", "mi", "nu", "pe") for b in ("ra", "so", "tu", "vi")]
    texts = [
        " ".join([*random.choice(TOPICS[label], 2), *random.choice(filler, 4)]) for label in labels
    ]
    return texts, labels


@pytest.fixture
def project(cli, write_csv, tickets):
    """A project of the tickets, whose ids are 000 to 299."""
    write_csv("t.csv", [{"id": f"{at:03}", "text": text} for at, text in enumerate(tickets[0])])
    cli("init", "t.csv", "--classes", "billing,bug,other", "--id", "id")
    return "t.nextlabel"


@pytest.fixture
def blobs():
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    return random.standard_normal((400, 5)) + 2.5 * np.eye(5)[y], y
