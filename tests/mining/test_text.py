"""Terms against scikit-learn and by hand; topics, sentiment and text in models on real data."""

import json
import re
import unicodedata
from datetime import date

import docx
import numpy as np
import polars as pl
import pytest
import vl_convert
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import orebody as ob
from benchmarks.workloads import documents
from orebody.core.interning import Bytes, interned
from orebody.prepare.text import words as tokenizer
from orebody.project.demo import online
from tests.support import EXAMPLES

PLAIN = {"stem": False, "stop_words": False, "phrases": False, "min_documents": 1}


def counts(texts, **options):
    table = ob.terms(pl.DataFrame({"text": texts}), **options).tables["terms"]
    return dict(table["term", "count"].rows())


@given(st.lists(st.binary(max_size=3).map(lambda each: each * 7) | st.binary(max_size=9)))
def test_interning_tells_all_bytes_apart(pieces):
    ends = np.cumsum([0, *map(len, pieces)]).astype(np.uint32)
    codes, texts = interned(Bytes.of(b"".join(pieces)), np.column_stack([ends[:-1], ends[1:]]))
    distinct = list(dict.fromkeys(pieces))
    assert codes.tolist() == list(map(distinct.index, pieces))
    assert texts.to_list() == [each.decode(errors="replace") for each in distinct]


@given(st.lists(st.text("aB9é Ж.,'!-\n", max_size=12), min_size=1))
def test_words_follow_their_rule(texts):
    found = tokenizer.words_of_documents(pl.Series(texts, dtype=pl.String))
    own = np.split(found.spellings.gather(found.codes).to_numpy(), found.offsets[1:-1])
    rule = r"(?:\w|(?<=[^\W\d])'(?=[^\W\d])|(?<=\d)[.,](?=\d))+"
    assert [list(each) for each in own] == [re.findall(rule, each.lower()) for each in texts]


def test_the_matrix_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(tokenizer, "_CHUNK_BYTES", 30_000)
    texts, peer = documents(4100, vocab=5000, avg_words=12), CountVectorizer()
    expected = peer.fit_transform(texts)
    found = ob.terms(pl.DataFrame({"text": texts}), **PLAIN).model
    assert (
        found.matrix() != expected[:, [peer.vocabulary_[each] for each in found.terms]]
    ).nnz == 0


@pytest.mark.parametrize(
    ("cells", "tea", "jam"),
    [("count", 2, 1), ("log", 1 + np.log(2), 1), ("share", 2 / 3, 1 / 3), ("binary", 1, 1),
     ("tfidf", 2 * np.log(3), np.log(3 / 2))],
)  # fmt: skip
def test_the_cells_by_hand(cells, tea, jam):
    table = ob.terms(pl.DataFrame({"text": ["tea jam tea", "jam", "egg"]}), cells=cells).tables[
        "matrix"
    ]
    assert dict(table.filter(document=1)[:, 1:].rows()) == pytest.approx({"tea": tea, "jam": jam})


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["café", unicodedata.normalize("NFD", "CAFÉ")], {"café": 2}),
        (["Straße STRASSE straße", "ﬁsh fi\u00adsh"], {"straße": 3, "fish": 2}),
        (["हिन्दी भाषा, हिन्दी"], {"हिन्दी": 2, "भाषा": 1}),
        (["数据挖掘。好"], {"数据": 1, "据挖": 1, "挖掘": 1, "好": 1}),
        (["don’t pay £3.50 😀 ok"], {"don't": 1, "pay": 1, "3.50": 1, "ok": 1}),
    ],
)
def test_words_in_any_script(texts, expected):
    assert counts(texts, **PLAIN) == expected


def test_stems_and_stop_words_go_by_the_language():
    assert counts(["The batteries and the battery", "of batteries"]) == {"batteries": 3}
    assert counts(["Die Häuser und das Haus", "in der Nähe von dem Haus"]) == {"haus": 3, "nähe": 1}
    assert counts(["L'eau et les eaux de la ville", "dans une ville"])["ville"] == 2


def test_phrases_synonyms_slips_and_word_lists(write):
    texts = [f"We had ice cream at tower{at} and street{at}" for at in range(6)]
    texts += ["Ice, cream, a telly", "television set", "delivery " * 5, "delivrey"]
    found = counts(texts)
    assert (found["ice cream"], found["ice"], found["delivrey"]) == (6, 1, 1)
    found = counts(
        texts, fix_spelling=True, synonyms=write("TV, telly; television sets"), ignore_word="tower1"
    )
    assert (found["delivery"], found["TV"], "tower1" in found) == (6, 2, False)
    assert counts(texts, words=["ice cream", "we", "absent"]) == {"ice cream": 6, "we": 6}


def test_a_query_is_ranked_by_bm25_and_senses_are_told_apart():
    river = [
        f"The {who} fished from the river bank in muddy water"
        for who in ("boy", "girl", "monk", "heron")
    ]
    money = [
        f"A {who} asked the bank for a cash loan" for who in ("baker", "poet", "nurse", "judge")
    ]
    result = ob.terms(pl.DataFrame({"text": river + money}), query="heron loans", context="banks")
    damping = 1.2 * (0.25 + 0.75 * 6 / 5.5)
    best = np.log(1 + 7.5 / 1.5) * 2.2 / (1 + damping)
    assert result.tables["matches"].row(0)[:2] == (4, pytest.approx(best))
    senses = result.tables["contexts"].sort("document")["sense"]
    assert adjusted_rand_score(senses, [0] * 4 + [1] * 4) == 1


def test_a_folder_of_documents(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "a.txt").write_bytes("apple crème".encode("cp1252"))
    (tmp_path / "b.md").write_text("# apple\n[pear](http://unseen.example)")
    (tmp_path / "c.html").write_text("<nav>unseen</nav><p>apple</p><p>pe<b>ar</b><script>unseen")
    (tmp_path / "old/d.xml").write_text("<unseen><a>apple</a><b>plum</b></unseen>")
    drawing = '<text y="20" font-family="Liberation Sans">apple</text>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30">{drawing}</svg>'
    (tmp_path / "old/e.pdf").write_bytes(vl_convert.svg_to_pdf(svg))
    (tmp_path / "old/broken.docx").write_text("no zip")
    word = docx.Document()
    word.add_table(1, 1).cell(0, 0).text = "apple plum"
    word.save(tmp_path / "old/f.docx")
    result = ob.terms(tmp_path, by="folder")
    assert dict(result.tables["terms"][:, :2].rows()) == {
        "apple": 6,
        "pear": 2,
        "plum": 2,
        "crème": 1,
    }
    assert "old/broken.docx" in result.notes[0]


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    folder = tmp_path_factory.mktemp("online")
    online.write_online(folder, ["Tent", "Kettle", "Speaker", "Jigsaw"], 90_000, 0)
    return ob.read(folder / "reviews.csv")


def test_what_is_planted_in_the_demos_reviews_is_found(reviews):
    result = ob.terms(reviews, by="product", time="written", phrases=False)
    telling = result.tables["groups"].filter("is_clear", group=online.FAULTY_PRODUCT)
    assert "battery" in telling["term"][:2]
    assert result.tables["changes"].row(0)[:2] == ("battery", f"{online.FAULT_START:%Y-%m}")
    mood = ob.sentiment(reviews, by="product")
    assert any(f"“{online.FAULTY_PRODUCT}” is colder" in each for each in mood.findings)
    shuffled = reviews.with_columns(pl.col("product", "written").shuffle(0))
    result = ob.terms(shuffled, by="product", time="written")
    assert not result.tables["groups"]["is_clear"].any()
    assert result.tables["changes"].is_empty()


def planted(seed, rows=300):
    rng = np.random.default_rng(seed)
    subjects = [
        "goal match league coach striker",
        "bond yield market trader shares",
        "oven flour dough recipe butter",
    ]
    filler, kinds = (
        ["today", "people", "really", "think", "about", "the", "new", "and", "big", "thing"],
        rng.integers(0, 3, rows),
    )
    texts = [
        " ".join(rng.permutation([*rng.choice(subjects[kind].split(), 4), *rng.choice(filler, 6)]))
        for kind in kinds
    ]
    return pl.DataFrame({"text": texts, "kind": np.array(["sport", "money", "food"])[kinds]})


def test_planted_topics_are_found_by_topics_cluster_and_rules():
    frame = planted(0)
    result = ob.topics(frame)
    assert adjusted_rand_score(frame["kind"], result.tables["documents"]["topic"]) == 1
    assert {"oven", "flour", "dough", "recipe", "butter"} in [
        set(each[:5]) for each in result.tables["topics"]["terms"]
    ]
    segments = ob.cluster(frame, ignore="kind")
    assert adjusted_rand_score(frame["kind"], segments.tables["assignments"]["cluster"]) > 0.95
    rules = ob.rules(frame, target="kind").tables["rules"]
    rule = rules.filter(pl.col("antecedent") == ["oven"]).row(0, named=True)
    assert (rule["count"], rule["confidence"]) == (frame["text"].str.contains("oven").sum(), 1)


@pytest.mark.parametrize("analysis", ["tree", "regress", "train", "cluster"])
def test_text_travels_with_a_saved_model(analysis, tmp_path):
    options = {"k": 3, "ignore": "kind"} if analysis == "cluster" else {"target": "kind"}
    options |= {"method": "bayes"} if analysis == "train" else {}
    result = getattr(ob, analysis)(planted(1), **options, save=tmp_path / "text.model")
    assert result.findings
    new = planted(2).with_columns(pl.col("text").str.to_uppercase().str.replace("OVEN", "ovens"))
    new.drop("kind").write_csv(tmp_path / "new.csv")
    found = ob.predict(tmp_path / "text.model", tmp_path / "new.csv", explain=True).tables[
        "predictions"
    ]
    assert adjusted_rand_score(new["kind"], found["prediction"]) > 0.9
    with pytest.raises(ob.InputError, match="No column 'text'"):
        result.model.predict(new.drop("text"))
    with pytest.raises(ob.InputError, match="reads the words"):
        ob.export(result.model)


def test_terms_picked_by_luck_do_not_flatter_a_test():
    rng = np.random.default_rng(3)
    texts = [" ".join(f"w{each}" for each in rng.integers(0, 1500, 60)) for _ in range(300)]
    frame = pl.DataFrame({"text": texts, "coin": rng.integers(0, 2, 300)})
    assert ob.train(frame, target="coin", method="bayes").metrics["accuracy"] < 0.6


def test_spam_and_corn(reference):
    spam = ob.train(reference / "text/SMSSpamCollection.tsv", target="column1", method="bayes")
    assert spam.metrics["accuracy"] >= 0.98
    train, test = (reference / f"arff/ReutersCorn-{part}.arff" for part in ("train", "test"))
    weka = json.loads((reference / "expected/weka_j48.json").read_text())["results"]
    (_, false), (missed, caught) = weka["arff/ReutersCorn-train.arff"]["test"]["confusion"]
    found = ob.tree(train, target="class-att", test=test)
    assert found.metrics["f1"] > 2 * caught / (2 * caught + false + missed)


def test_the_sentiment_of_amazons_sentences(reference):
    table = ob.sentiment(reference / "text/amazon_cells_labelled.txt").tables["documents"]
    assert ((table["score"] > 0) == (table["column2"] == 1)).sum() >= 840
    peer = SentimentIntensityAnalyzer()
    expected = [peer.polarity_scores(each)["compound"] for each in table["column1"]]
    assert table["score"].to_list() == pytest.approx(expected, abs=1e-4)


def test_negation_long_texts_and_languages_that_it_cannot_judge():
    texts = [
        "It isn’t good.",
        "Good " + "x" * 3000 + " word" * 3000,
        "Das Gerät ist nicht gut und auch sehr teuer",
        "Очень плохо",
    ]
    result = ob.sentiment(pl.DataFrame({"text": texts}))
    table = result.tables["documents"]
    assert table["sentiment"].to_list() == ["negative", "positive", None, None]
    assert table["words"][0].to_list() == ["not good"]
    assert "2 of 4 documents are in another language" in result.findings[0]
    assert "German" in ob.sentiment(pl.DataFrame({"text": texts[2:3] * 3})).findings[0]


def test_sentiment_by_period_is_the_mean_of_its_documents():
    result = ob.sentiment(EXAMPLES / "reviews.csv", time="Date")
    first = result.tables["documents"].filter(pl.col("Date") < date(2025, 2, 1))["score"]
    assert result.tables["periods"].row(0)[:3] == ("2025-01", 3, pytest.approx(first.mean()))
