"""The model reads what matters in a text: not its boilerplate, and not only its start."""

import json
import runpy
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from encoder_models import available

import nextlabel as nl
from nextlabel.features.corpus import Corpus
from nextlabel.features.embeddings import embed
from nextlabel.features.encoders.encoder import ENGLISH
from nextlabel.features.passages import LONGEST_TEXT, passages_of, shortened
from nextlabel.shipping.folder import open_model

PROMPTS = [
    " ".join(f"Rule {at} of the {shop}: answer briefly, and never guess." for at in range(20))
    for shop in ("bank", "airline", "library")
]
FOOTER = (
    "This message is confidential and is meant only for the person to whom it is addressed. "
    "If it reached you by mistake, please delete it and tell the sender."
)
WEATHER = [
    f"{kind} is expected over the {place} {when}."
    for kind in ("Heavy rain", "Light snow", "Thick fog", "A strong wind", "Warm sunshine")
    for place in ("hills", "coast", "valleys", "islands", "plains")
    for when in ("tonight", "on Monday", "by noon", "all week")
]


def read(pool, new=None):
    recipe = Corpus.of(pool).recipe
    return recipe.texts(recipe.used(pool if new is None else new))


def chat(prompt, text):
    return {"messages": [{"role": "system", "content": prompt}, {"role": "user", "content": text}]}


def forecast(random, sentence, size=60):
    parts = random.choice(WEATHER, size).tolist()
    parts.insert(random.integers(size // 2, size), sentence)
    return " ".join(parts)


@pytest.mark.parametrize("prompts", [1, 3])
def test_a_chat_reads_as_it_would_without_its_prompt(tickets, prompts):
    texts = tickets[0][:60]
    pool = [chat(PROMPTS[at % prompts], text) for at, text in enumerate(texts)]
    assert read(pool) == texts
    assert read(pool, [chat(PROMPTS[0], "A new row")]) == ["A new row"]


@pytest.mark.parametrize(
    "template",
    ["{prompt} {text} {footer}", "{text}\n\n--\n{footer}", "{bare} {text}", "{chinese}{text}"],
)
def test_what_every_text_shares_is_passed_over(tickets, template):
    parts = {"prompt": PROMPTS[0], "footer": FOOTER, "bare": PROMPTS[0].replace(".", "")}
    parts["chinese"] = "你是一个有礼貌的客服助手。请简短回答。不要猜测。"
    texts = tickets[0][:60]
    assert read([template.format(text=text, **parts) for text in texts]) == texts


def test_a_slot_in_a_prompt_is_all_that_is_left_of_it(tickets):
    pool = [chat(f"{PROMPTS[0]} You serve client{at} today. {FOOTER}", "Hi") for at in range(30)]
    assert read(pool)[7] == "Hi\nclient7"


def test_a_passage_that_only_some_rows_have_leaves_a_trace(tickets):
    texts = tickets[0][:60]
    found = read([f"{text} {FOOTER}" if at % 3 else text for at, text in enumerate(texts)])
    assert found[:2] == [texts[0], f"{texts[1]}\nThis message is confidential and is meant only"]


def test_short_remarks_and_copies_are_no_boilerplate(tickets):
    remark = "I am sorry, but I cannot help with that."
    texts = [f"{text} {remark}" if at % 4 else text for at, text in enumerate(tickets[0][:60])]
    assert read(texts) == texts
    assert read(copies := [FOOTER, PROMPTS[0]] * 20) == copies
    assert read([f"{FOOTER} {text}" for text in texts], [FOOTER]) == [FOOTER]


def test_credits_and_links_are_left_out_beside_prose(tickets):
    rows = [
        {
            "Authors": f"Lee K.J., Berg{at} A., Okafor C.",
            "AF": f"Lee, Kim; Berg{at}, Anna",
            "by": f"Lee, KJ; Berg, A; Okafor{'o' * at}, C",
            "Title": f"A Study of {text.title()}",
            "Link": f"https://example.org/record?id={at}",
            "Affiliations": f"Department of Physics, University of Place{at}, Norway",
            "Author Keywords": f"Sleep; {text.title().replace(' ', '; ')}",
            "cited": f"Lee K., Berg A., On the use of {text} in the treatment of pain, Nature, (19{at + 10})",
            "reference": f"the right answer to this one is {text}",
            "Abstract": f"we show that {text} in trial {at}",
        }
        for at, text in enumerate(tickets[0][:40])
    ]

    def used(frame, **options):
        plan = nl.Learner(frame, classes=["a", "b"], **options).store.column_plan()
        return [column.name for column in plan if column.kind == "text"]

    frame = pl.DataFrame(rows)
    assert used(frame) == ["Title", "Author Keywords", "reference", "Abstract"]
    assert used(frame, use=["Authors", "Abstract"]) == ["Authors", "Abstract"]
    assert used(frame["Authors", "Link"]) == ["Authors", "Link"]


@pytest.mark.parametrize("unit", ["word ", "One more short sentence here. ", "字", "x", "a.\n"])
def test_passages_cover_a_text_at_a_bounded_cost(unit):
    text = (unit * (3000 // len(unit))).strip()
    _, *sentences = passages_of(text, 256)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert max(len(one.encode()) for one in sentences) < 256
    huge = shortened(f"START {unit * 200_000} END")
    assert (huge[:5], huge[-3:]) == ("START", "END")
    assert sum(map(len, passages_of(huge, 256))) < 1.2 * LONGEST_TEXT


def test_the_one_sentence_that_differs_is_heard_past_the_window():
    encoder, random = available(ENGLISH), np.random.default_rng(0)
    said = ["I was charged twice for my order.", "The app crashes when I log in."]
    names = np.hsplit(embed(["a payment", "a software bug"], encoder), 2)[0]
    texts = [forecast(random, said[at % 2]) for at in range(8)]
    for vectors in np.hsplit(embed(texts, encoder, whole=True), 2):
        likeness = (vectors - vectors.mean(axis=0)) @ names.T
        assert likeness.argmax(axis=1).tolist() == [0, 1] * 4
    np.testing.assert_array_equal(embed(said, encoder, whole=True), embed(said, encoder))


def test_a_folder_reads_as_its_project_does(cli):
    encoder, random = available(ENGLISH), np.random.default_rng(0)
    said = {"billing": "I was charged {} euros twice.", "bug": "The app crashes on page {}."}
    rows = [
        chat(PROMPTS[0], forecast(random, said[label].format(at), 25 * (at < 6) + 1)) | {"y": label}
        for at, label in enumerate([*said] * 12)
    ]
    Path("f.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("init", "f.jsonl", "--label", "y", "--audit", 0, "--encoder", encoder.name)
    cli("model", "f.nextlabel", "-o", "shipped")
    corpus, reader = nl.open("f.nextlabel").store.corpus, open_model(Path("shipped")).read
    assert (texts := reader.texts(rows)) == corpus.recipe.texts(corpus.recipe.used(rows))
    assert np.vecdot(reader.embedded(texts)[0], corpus.features.take().vectors).min() > 0.97
    predicted = runpy.run_path("shipped/predict.py")["predict"](rows[:6])
    assert [one["label"] for one in predicted] == [row["y"] for row in rows[:6]]


def test_a_shipped_folder_finds_a_system_prompt_that_it_does_not_hold(tickets):
    texts, labels = tickets
    pool = [chat(PROMPTS[at % 3], text) for at, text in enumerate(texts)]
    learner = nl.Learner(pool)
    learner.tell(range(150), labels[:150])
    learner.save_model("shipped")
    held = b"".join(path.read_bytes() for path in Path("shipped").rglob("*") if path.is_file())
    assert [word for word in (b"airline", b"briefly", b"never guess") if word in held] == []
    read_shipped = open_model(Path("shipped")).read.texts
    assert read_shipped(pool[:30]) == read(pool)[:30] == list(texts[:30])
    lookalike = PROMPTS[0].replace("briefly", "in full")
    assert read_shipped([chat(lookalike, "Hello")])[0].count("in full") == 20


def test_an_older_project_reads_as_it_did_until_it_is_asked(cli, tickets, write_csv):
    rows = [{"text": f"{FOOTER} {text}"} for text in tickets[0][:40]]
    cli("init", write_csv("f.csv", rows[:30]), "--classes", "a,b")
    recipe = (learner := nl.open("f.nextlabel")).store.corpus.recipe
    older = [replace(one, is_read_whole=False, boilerplate={}) for one in recipe.columns]
    learner.ledger.set(recipe=asdict(replace(recipe, columns=older)))

    def first_text():
        recipe = nl.open("f.nextlabel").store.corpus.recipe
        return recipe.texts(recipe.used(rows[:1]))[0]

    cli("add", "f.nextlabel", write_csv("more.csv", rows))
    assert first_text() == rows[0]["text"]
    cli("columns", "f.nextlabel", "--encoder", "none")
    assert first_text() == tickets[0][0]


def test_a_system_prompt_can_be_left_out_or_told_apart(tickets):
    prompts = [PROMPTS[0], FOOTER, "Be brief."]
    pool = [chat(prompts[at % 3], text) for at, text in enumerate(tickets[0][:30])]

    def first_rows(**roles):
        recipe = nl.Learner(pool, classes=["a", "b"], **roles).store.corpus.recipe
        return recipe.texts(recipe.used([chat(prompt, "Hi") for prompt in prompts]))

    assert first_rows(ignore=["messages.system"]) == ["Hi"] * 3
    assert len({*first_rows(use=["messages", "messages.system"])}) == 3
