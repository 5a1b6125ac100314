"""`nextlabel stream`, to standard output and into a project."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nextlabel as nl
from nextlabel.io import lines as arriving
from nextlabel.stream.recorded import stream_estimate
from nextlabel.tasks.base import open_ledger

PROJECT = Path("live.nextlabel")


def traffic(rows, first=0):
    return [
        {
            "id": f"r{first + at}",
            "text": f"{'cheap pills' if p > 0.6 else 'dear friend'} number {first + at}",
            "proba": {"ham": 1 - p, "spam": p},
            "verdict": "spam" if p > 0.5 else "ham",
        }
        for at, p in enumerate(np.random.default_rng(first).random(rows).tolist())
    ]


def truth(row):
    return "spam" if "pills" in row["text"] else "ham"


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(records, name="in.jsonl"):
    Path(name).write_text(as_lines(records))
    return name


def records_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def running():
    started = []

    def start(*arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "nextlabel", "stream", *map(str, arguments)]
        started.append(subprocess.Popen(command, text=True, bufsize=1, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_it_chooses_as_the_library_does_across_a_restart_and_takes_answers(cli):
    rows, sampler = traffic(3000), nl.StreamSampler(0.1)
    expected = [one for row in rows if (one := sampler.offer(row["proba"], id=row["id"]))]
    options = ("--id", "id", "--state", "s.json")
    out = cli("stream", write(rows[:1234]), "--rate", 0.1, *options).out
    chosen = records_of(out + cli("stream", write(rows[1234:]), *options).out)
    assert [(r["nl_id"], r["nl_probability"]) for r in chosen] == [
        (one.id, one.probability) for one in expected
    ]
    for row in chosen:
        sampler.tell(row["id"], truth(row))
    cli("stream", write([row | {"nl_label": truth(row)} for row in chosen]), "--state", "s.json")
    shown = json.loads(cli("stream", "--state", "s.json", "--estimate", "--json").out)
    assert shown == sampler.estimate().to_json()
    assert shown["accuracy"]["low"] < 0.9 < shown["accuracy"]["high"]


@pytest.mark.parametrize("kept", ["--state", "-p"])
def test_a_log_that_has_grown_is_read_on_from_where_it_was_left(cli, kept):
    def run(file, place):
        return cli("stream", file, "--rate", 0.1, "--id", "id", kept, place)

    def figures(place):
        return json.loads(cli("stream", kept, place, "--estimate", "--json").out)

    rows, others = traffic(600), traffic(100, 600)
    whole = run(write([*rows[:300], *others, *rows[300:]]), "whole").out
    Path("log.jsonl").write_text(as_lines(rows[:301])[:-20])  # a line is half written
    out = run("log.jsonl", "parts").out + run(write(others, "log.jsonl"), "parts").out
    grown = run(write(rows, "rotated.jsonl"), "parts")
    assert "the first 300 lines" in grown.err
    assert out + grown.out == whole
    assert "Asked about 0 of 0 rows" in run("rotated.jsonl", "parts").err
    assert figures("parts") == figures("whole")
    assert "of 601 rows" in run(write([*rows[:9], *rows[8:]]), "parts").err  # another log


def test_bad_lines_are_numbered_and_good_ones_keep_their_spelling(cli, monkeypatch):
    monkeypatch.setattr(arriving, "LONGEST_LINE", 50_000)
    good = '{"m": {"p": [0.5, 0.5]}, "price": 1.10, "text": "é\u2028"}'.encode()
    bad = [b"{", b"[1]", b'{"m": {"p": [NaN, 1]}}', b"\xff\xfe{}", b"{}", b"x" * 200_000]
    bad += [b"[" * 20_000, good.replace(b"1.10", b'"\\ud800"'), b'{"nl_id": 99, "nl_label": 1}']
    Path("in.jsonl").write_bytes(b"\r\n".join([b"\xef\xbb\xbf" + good, *bad, b"", good]))
    done = cli("stream", "in.jsonl", "--rate", 1, "--proba", "m.p")
    assert [line.split(', "nl_id"')[0] for line in done.out.split("\n")[:-1]] == [
        good[:-1].decode()
    ] * 2
    assert [line.split()[1] for line in done.err.splitlines()[:-1]] == list(map(str, range(2, 11)))
    assert "Ignored 9 bad lines" in done.err
    cli("stream", "in.jsonl", "--rate", 1, fails="No line could be used")
    Path("in.jsonl").write_text(as_lines(traffic(2)), "utf-16")
    cli("stream", "in.jsonl", "--rate", 1, fails="UTF-16")


def test_ready_scores_with_times_keep_each_days_cap(cli):
    rows = [
        {"s": at % 7, "t": str(np.datetime64("2024-03-01T00:00") + 6 * at)} for at in range(720)
    ]
    options = ("--score", "s", "--time", "t", "--budget", 12, "--period", "day")
    days = [row["t"][9] for row in records_of(cli("stream", write(rows), *options).out)]
    assert all(11 <= days.count(day) <= 12 for day in "123")


@pytest.mark.parametrize("kept", [("--state", "s.json"), ("-p", "p")])
def test_a_restart_remembers_which_fields_to_read(cli, kept):
    start = np.datetime64("2024-03-01T00:00")
    rows = [
        {"s": at % 7, "t": str(start + 6 * at), "key": f"k{at}", "size": at % 11}
        for at in range(720)
    ]
    fields = ("--score", "s", "--time", "t", "--id", "key")
    cli("stream", write(rows[:240]), *fields, "--budget", 12, "--period", "day", *kept)
    later = cli("stream", write(rows[240:]), *kept)
    assert "Asked about 24 of 480" in later.err or "Asked about 23 of 480" in later.err
    assert all(row["nl_id"] == row["key"] for row in records_of(later.out))
    assert "share its budget" in cli("stream", write(rows[:9]), *kept).err
    if kept[0] == "-p":
        assert "Stream: 729 rows" in cli("report", "p").out


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_rows_come_out_live_and_the_cap_survives_an_end(cli, running, ending):
    options = ("--rate", 1, "--budget", 5, "--state", "s.json")
    process = running(*options)
    for row in traffic(3):
        process.stdin.write(as_lines([row]))
        assert json.loads(process.stdout.readline())["id"] == row["id"]
    cli("stream", write(traffic(9)), *options, fails="Another stream")
    process.send_signal(ending)
    assert process.wait(20) == (0 if ending == signal.SIGTERM else -ending)
    assert [row["nl_id"] for row in records_of(cli("stream", "in.jsonl", *options).out)] == [3, 4]


def test_a_closed_pipe_ends_it_quietly(running):
    process = running(write(traffic(3000)), "--rate", 1)
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == ""


def test_a_project_hides_the_guess_and_estimates_as_the_library_does(cli):
    rows, sampler = traffic(2000), nl.StreamSampler(0.05)
    options = ("--rate", 0.05, "--id", "id", "-p", PROJECT)
    cli("stream", write(rows[:900]), *options)
    cli("stream", write([row | {"channel": "mail"} for row in rows[900:]]), *options)
    for row in rows:
        if sampler.offer(row["proba"], id=row["id"]):
            sampler.tell(row["id"], truth(row))
    sheet = cli("ask", PROJECT, "-k", sampler.asked).rows
    assert list(sheet[0]) == ["nl_id", "nl_label", "id", "text", "channel", "nl_project"]
    learner = nl.open(PROJECT)
    learner.tell({row["nl_id"]: truth(row) for row in sheet})
    assert stream_estimate(learner.ledger) == sampler.estimate()
    assert {answer["strategy"] for answer in learner.history} == {"stream"}
    used = learner.store.corpus.recipe.of_kind("text", "category", "number", "vector")
    assert {column.name for column in used} == {"text", "channel"}
    learner.rename_class("spam", "junk")
    assert stream_estimate(learner.ledger).accuracy == sampler.estimate().accuracy
    assert "Share of 'junk'" in cli("stream", "-p", PROJECT, "--estimate").out
    learner.add_classes("phishing")
    assert stream_estimate(learner.ledger).accuracy is None
    again = learner.recheck("earlier")[:60]
    learner.tell(again, [learner.labels[name] for name in again])
    assert "Accuracy: between " in repr(stream_estimate(learner.ledger))


def test_a_repeated_id_is_one_row_of_a_project(cli):
    for rows in (traffic(4), traffic(4)[::-1]):
        cli("stream", write(rows * 2), "--rate", 1, "--id", "id", "-p", PROJECT)
    learner = nl.open(PROJECT)
    learner.tell(learner.ask(4), ["ham"] * 4)
    assert (learner.status().rows, stream_estimate(learner.ledger).answers) == (4, 16)
    cli("stream", "in.jsonl", "-p", PROJECT, "--id", "text", fails="made with --id id")


def test_a_kill_loses_no_row_that_was_gathered_for_a_project(cli, running):
    process, state = running("--rate", 1, "-p", PROJECT), PROJECT / "stream.json"
    for seen in (25, 50):
        process.stdin.write(as_lines(traffic(25, seen)))
        deadline = time.monotonic() + 60
        while not state.exists() or nl.StreamSampler.load(state).seen < seen:
            assert time.monotonic() < deadline
            time.sleep(0.02)
    process.kill()
    process.wait()
    assert open_ledger(PROJECT).state.rows < 50
    cli("stream", write([]), "-p", PROJECT)
    learner = nl.open(PROJECT)
    assert learner.rows(learner.ask(50))["id"].to_list() == [f"r{at}" for at in range(25, 75)]


def test_an_ordinary_project_takes_no_stream(cli, project):
    cli("stream", write(traffic(5)), "--rate", 1, "-p", project, fails="not made by a stream")
    assert stream_estimate(open_ledger(Path(project))) is None


@pytest.mark.parametrize("module", ["recorded", "sampler"])
def test_the_sampler_and_a_projects_figures_load_nothing_heavy(module):
    code = f"import sys, nextlabel.stream.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "joblib", "polars", "sklearn"} & set(loaded)
