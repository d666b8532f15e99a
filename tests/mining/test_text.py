"""Terms against scikit-learn and by hand; topics, sentiment and text in models on real data."""

import json
import re
import time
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
from orebody.project.proposal.init import write_proposal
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
    # The peer parts words only at spaces.
    spaced = table["column1"].str.replace_all(
        r"""(\w(?:[.,;:!?/&+*()"]+|--+))(\pL\pL|[Ia]\b)""", "$1 $2"
    )
    expected = [peer.polarity_scores(each)["compound"] for each in spaced]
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


def scores(*texts):
    return ob.sentiment(pl.DataFrame({"text": texts})).tables["documents"]["score"].to_list()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Terrible,awful product", "Terrible, awful product"),
        ("It was great...loved it", "It was great, loved it"),
        ("Great.Love it", "Great. Love it"),
        ("“Great”—loved it…nice/pretty", "Great, loved it, nice, pretty"),
        ("It is good, see www.hate.com", "It is good"),
        ("Great food at La Casa de la Abuela", "Great food"),
        ("La Casa de la Abuela is great", "Great food"),
        ("Loved Le Jardin de la Tour", "Loved it"),
        ("<b>Awful</b><br />it isn&#39;t good&nbsp;", "Awful, it isn't good"),
        ("❤️", "love"),
        ("😡", "angry"),
        ("👍🏽great", "good great"),
        ("👎", "bad"),
        ("💔", "sad"),
        ("not good 👎", "bad, not good"),
    ],
)
def test_marks_emoji_and_names_score_as_plain_words_do(written, meant):
    expected = SentimentIntensityAnalyzer().polarity_scores(meant)["compound"]
    assert expected != 0
    assert scores(written) == [pytest.approx(expected, abs=1e-4)]


def test_a_name_does_not_change_the_language():
    assert None not in scores("Great food at La Casa de la Abuela", "good", "👍")
    texts = (
        "La comida de La Casa de la Abuela no es muy buena",
        "Die Qualität der Ware ist sehr gut",
    )
    assert scores(*texts) == [None, None]


def test_long_and_many_texts_are_scored_quickly(reference):
    start = time.process_time()
    assert scores("good " * 100 + "day.", "good" + "." * 50_000 + "day") == [
        pytest.approx(1, abs=1e-3),
        scores("good day")[0],
    ]
    assert ob.sentiment(reference / "text/SMSSpamCollection.tsv").metrics["judged"] > 5500
    assert time.process_time() - start < 60


def test_markup_in_a_cell_gives_no_terms():
    texts = ['<p class="x">tea<br/>jam &amp; <b>tea</b></p>', "\x1b[31mjam\x1b[0m <sigh>"]
    assert counts(texts) == {"tea": 2, "jam": 2, "sigh": 1}
    assert counts(["R&D <3 tea"]) == {"tea": 1}


def test_elisions_missed_plurals_and_a_word_list_that_matches_nothing():
    french = ["L'eau de l'hôtel est dans la chambre", "Il y a de l’eau et pas d'hôtel"]
    assert counts(french) == {"eau": 2, "hôtel": 2, "chambre": 1}
    texts = ["Two TVs and a telly", "the TV menus", "a menu for the GP and GPS"]
    found = counts(texts, synonyms=["tv, telly", "menu, list"])
    assert found == {"tv": 3, "menu": 2, "two": 1, "gp": 1, "gps": 1}
    with pytest.raises(ob.InputError, match=r"Nothing that --words lists is in any row.*zebra"):
        counts(texts, words=["zebra"])


@pytest.mark.parametrize("options", [{}, {"kind": {"t": "text"}}])
@pytest.mark.parametrize("more", [{}, {"shop": pl.lit("one")}, {"size": pl.int_range(90) % 7}])
def test_rules_read_text_without_grammar(options, more, tmp_path):
    rows = [
        (" ".join([*(f"w{at}x{each}" for each in range(6)), word]), label)
        for at, (word, label) in enumerate([("broken", "bad"), ("lovely", "good")] * 45)
    ]
    pl.DataFrame(rows, ["t", "y"], orient="row").with_columns(**more).write_csv(tmp_path / "g.csv")
    rules = ob.rules(tmp_path / "g.csv", **options).tables["rules"]
    found = rules["antecedent", "consequent", "count", "confidence"].rows()
    assert (["broken"], ["y=bad"], 45, 1) in found


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "apple pie is good\nand more pie", "b.txt": "banana bread\nwith butter"},
        {"a.txt": "apple pie is good", "b.md": "banana bread"},
        {"a.txt": "", "b.txt": "Well, it cost 1,200 in all.\nSadly, it broke in a week."},
        {"a.txt": "Dear Sir,\n\nIt broke at once.", "b.txt": "Dear Sir,\n\n\tIt works very well."},
    ],
)
def test_a_folder_of_prose_reads_as_documents(files, tmp_path):
    found = ob.read(folder_of(tmp_path, files))
    assert found.columns == ["file", "folder", "modified", "text"]
    assert dict(found["file", "text"].rows()) == files
    with pytest.raises(ob.InputError, match="a project reads no documents"):
        write_proposal(tmp_path / "project", [tmp_path], {})


@pytest.mark.parametrize("separator", ["\t", ",", ", ", ";", "|"])
def test_a_folder_of_delimited_text_reads_as_a_table(separator, tmp_path):
    text = "stars,remark\n1,the lid broke in a week\n5,the lid is fine\n".replace(",", separator)
    folder_of(tmp_path, {"a.txt": text, "b.txt": text, "README.md": "About the remarks"})
    assert ob.read(tmp_path)["stars"].to_list() == [1, 5, 1, 5]
    assert ob.terms(tmp_path).metrics["documents"] == 4


def test_a_folder_of_one_column_reads_as_a_table(tmp_path):
    folder_of(tmp_path, {"a.txt": "remark\nthe lid broke\n", "b.txt": "remark\nit is fine\n"})
    assert ob.read(tmp_path)["remark"].to_list() == ["the lid broke", "it is fine"]


def test_sentiment_by_period_is_the_mean_of_its_documents():
    result = ob.sentiment(EXAMPLES / "reviews.csv", time="Date")
    first = result.tables["documents"].filter(pl.col("Date") < date(2025, 2, 1))["score"]
    assert result.tables["periods"].row(0)[:3] == ("2025-01", 3, pytest.approx(first.mean()))
