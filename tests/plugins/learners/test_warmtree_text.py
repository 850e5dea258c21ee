"""WarmTree on texts: its terms against scikit-learn, its encoder against finite differences, and what it can find."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench import protocol
from xbench_plugins.kernels.arrays import to_kernel, to_scipy
from xbench_plugins.kernels.csr import unit_rows
from xbench_plugins.learners.warmtree.encoder import fit_encoders, gradients
from xbench_plugins.learners.warmtree.learner import WarmTree
from xbench_plugins.learners.warmtree.names import name_finders
from xbench_plugins.learners.warmtree.terms import Analyzer, Vocabulary, Words, count_terms, term_rows
from xbench_plugins.learners.warmtree.text import LabelTexts, Texts, are_made_from, tokeniser_for


def made_up_words(random, count):
    return ["".join(random.choice(list("abdefghilmnoprstu"), 8)) for _ in range(count)]


def with_texts(dataset):
    """Each feature becomes a word, and each label gets a name that no text has."""
    words = np.array(
        made_up_words(np.random.default_rng(0), dataset.train.features.shape[1] + dataset.label_space.size)
    )

    def written(rows):
        return replace(rows, texts=[" ".join(words[np.flatnonzero(row)]) for row in rows.features.toarray()])

    space = replace(dataset.label_space, texts=words[-dataset.label_space.size :])
    return replace(dataset, train=written(dataset.train), test=written(dataset.test), label_space=space)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Größe, GRO\u0308SSE!", " grosse grosse "),
        ("catalysis/Katalyse", " katalisis katalise "),
        ("Ab\u00adwasser 3D", " abwasser 3d "),
        ("to東京me", " to 東 京 me "),
        ("Ψυχή", " ψυχη "),
        ("\0?!", " "),
    ],
)
def test_the_models_of_an_earlier_release_keep_their_tokeniser(text, expected):
    assert "".join(map(chr, Words.of(Texts.of([text], tokeniser=1).whole).codes)) == expected


@given(st.lists(st.text(max_size=8), max_size=4))
def test_the_kernel_decodes_the_words_of_any_texts(texts):
    starts, codes = Words.of(Texts.of(texts).whole)
    found = ["".join(map(chr, codes[start:end])) for start, end in itertools.pairwise(starts)]
    assert found == [" ".join(["", *xbench.join_words(text).split(), ""]) for text in texts]


@pytest.mark.parametrize(
    "names",
    [
        ["C", "C++", "C#", "K", "Z"],
        ["cat", "kat", "zat", "may", "mai"],
        ["ma", "má", "mà", "mã", "mạ"],
    ],
)
def test_words_that_differ_in_a_letter_or_a_sign_are_told_apart(names):
    texts, Y = [f"about {name} again" for name in names] * 20, np.tile(np.eye(5), (20, 1))
    dataset = xbench.Dataset.from_arrays(None, Y[5:], None, Y[:5], texts=texts[5:], test_texts=texts[:5])
    assert scores(WarmTree(), dataset)[0]["P@1"] == 100


@pytest.mark.parametrize(("analyzer", "kind"), [(Analyzer(False, 1, 2), "word"), (Analyzer(True, 4, 4), "char_wb")])
@given(st.lists(st.lists(st.text("abd", min_size=2, max_size=6), min_size=1, max_size=8).map(" ".join), min_size=1))
def test_tf_idf_matches_scikit_learn_but_for_the_order_of_the_columns(analyzer, kind, texts):
    terms = count_terms(analyzer, Words.of(texts))
    ours = to_scipy(Vocabulary.of(analyzer, [term_rows(terms)], 1, 10**6).tf_idf(terms))
    theirs = TfidfVectorizer(analyzer=kind, ngram_range=analyzer[1:], sublinear_tf=True, norm=None).fit_transform(texts)
    assert ours.shape == theirs.shape
    assert (ours @ ours.T).toarray() == pytest.approx((theirs @ theirs.T).toarray(), rel=1e-4)


def test_a_title_comes_from_its_column_or_else_from_the_first_line_or_sentence():
    texts = ["Dr. No\nA film. Of 1962.", "Soil water. It moves."]
    assert [title.split() for title in Texts.of(texts).titles] == [["dr", "no"], ["soil", "water"]]
    rows = xbench.Rows(None, np.ones((2, 1)), texts, {"title_length": np.array([3, 4])})
    assert [title.split() for title in Texts.of_rows(rows).titles] == [["dr"], ["soil"]]


def test_names_are_found_inside_compounds_and_without_their_qualifiers():
    by_grams, by_words = name_finders(LabelTexts.of_space(xbench.LabelSpace(2, names=["Wasser", "Merkur (Planet)"])))
    texts, both = Texts.of(["Grundwasser", "Der Merkur"]), np.int32([[0, 1], [0, 1]])
    grams, words = (finder.names.products(finder.counts(texts), both) for finder in (by_grams, by_words))
    # "Grundwasser" has four of the five grams of " wasser ", and "Der Merkur" half of those of the longer name.
    assert grams == pytest.approx(np.array([[0.8, 0], [0, 0.5]]), abs=1e-4)
    assert words == pytest.approx(np.array([[0, 0], [0, 1]]), abs=1e-4)


def test_the_encoders_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    sides, truth = [random.normal(size=(count, 4)).astype(np.float32) for count in (3, 5)], np.tri(3, 5, dtype=bool)

    def loss(rows, labels):
        rows, labels = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (rows, labels))
        odds = np.exp(12 * rows @ labels.T)
        shares = odds / (odds + (odds * ~truth).sum(axis=1, keepdims=True))
        return -(np.log(shares) * truth / np.sqrt(truth.sum(axis=1, keepdims=True))).sum()

    found, exact = gradients(*sides, to_kernel(sparse.csr_array(truth))), [side.astype(float) for side in sides]
    before = loss(*exact)
    for side, slopes in zip(exact, found, strict=True):
        for place in np.ndindex(side.shape):
            side[place] += 1e-7
            assert 12 * slopes[place] == pytest.approx((loss(*exact) - before) / 1e-7, abs=1e-3)
            side[place] -= 1e-7


def test_the_encoder_carries_a_translation_over_to_labels_that_no_row_has():
    # A label's text is two of 20 words. A row has the same two, in another language.
    pairs = np.random.default_rng(0).permutation(np.transpose(np.triu_indices(20, 1)))
    rows, names = (unit_rows(sparse.csr_array(np.eye(40)[pairs + shift].sum(axis=1))) for shift in (0, 20))
    taught = np.arange(3000) % 150
    labels, order = to_kernel(sparse.csr_array(np.eye(190)[taught])), np.arange(150, dtype=np.int32)
    [encoder] = fit_encoders(to_kernel(rows[taught]), labels, to_kernel(names), order, None, np.random.default_rng(0))
    cosines = encoder.cosines(
        encoder.encode(to_kernel(rows[150:])), np.tile(np.arange(150, 190, dtype=np.int32), (40, 1))
    )
    assert np.mean(cosines.argmax(axis=1) == np.arange(40)) > 0.9


def test_a_label_that_no_training_row_has_is_found_by_its_name_inside_a_compound():
    random = np.random.default_rng(0)
    names, Y = made_up_words(random, 400), np.eye(400)
    texts = [
        f"{other} {name}{ending}"
        for name, other, ending in zip(names, *(made_up_words(random, 400) for _ in "ab"), strict=True)
    ]
    options = {"texts": texts[:300], "test_texts": texts[300:], "label_names": names}
    dataset = xbench.Dataset.from_arrays(None, Y[:300], None, Y[300:], **options)
    assert scores(WarmTree(), dataset)[0]["P@1"] > 95
    assert scores(WarmTree(read_text=False), dataset)[0]["P@1"] < 5


@pytest.mark.parametrize("called_by", ["names", "synonyms", "codes"])
def test_a_label_that_no_row_has_is_found_by_its_name_or_synonym_though_it_has_a_description(called_by):
    random = np.random.default_rng(0)
    words = {part: made_up_words(random, 400) for part in ("names", "synonyms")}
    descriptions = [" ".join(made_up_words(random, 12)) for _ in range(400)]
    if called_by == "codes":
        called_by, words["names"] = "names", [f"xr{number}" for number in range(400)]
    texts = [f"{other} {word}" for word, other in zip(words[called_by], made_up_words(random, 400), strict=True)]
    rows = xbench.Rows(None, np.eye(400), texts)
    space = xbench.LabelSpace(400, descriptions=descriptions, **words)
    dataset = xbench.Dataset("named", rows.take(slice(300)), rows.take(slice(300, None)), space)
    assert scores(WarmTree(), dataset)[0]["P@1"] > 95


def test_symbols_count_in_formulas_and_not_in_prose():
    formulas = ["( a -> b )", "( a <-> b )", "( a + b )", "( a ≤ b )", "a ( b )"]
    texts, Y = formulas * 20, np.tile(np.eye(5), (20, 1))
    dataset = xbench.Dataset.from_arrays(None, Y[5:], None, Y[:5], texts=texts[5:], test_texts=texts[:5])
    assert scores(WarmTree(), dataset)[0]["P@1"] == 100

    prose = ["Printer - the paper jams, again (since Monday)!"]
    assert Texts.of(["a + b"], tokeniser=tokeniser_for(prose)).whole[0].split() == ["a", "b"]


def test_a_model_of_texts_still_answers_from_features_alone():
    dataset = with_texts(easy_dataset())
    without = replace(dataset, test=replace(dataset.test, texts=None))
    assert scores(WarmTree(), without)[0]["P@1"] > scores(WarmTree(), dataset)[0]["P@1"] - 8 > 60


def test_features_are_set_aside_only_if_they_count_the_words_of_the_texts():
    texts = with_texts(easy_dataset()).train.texts
    words = TfidfVectorizer().fit_transform(texts)
    category = np.eye(5)[np.random.default_rng(0).integers(5, size=len(texts))]
    assert are_made_from(sparse.csr_array(words), texts)
    assert not are_made_from(sparse.csr_array(sparse.hstack([words, category])), texts)
    assert not are_made_from(sparse.csr_array(words), texts[::-1])


def test_the_users_own_features_of_rows_and_labels_are_read_beside_texts():
    # Only the features link a row to its label, which no other row has.
    random = np.random.default_rng(0)
    features = np.array([random.permutation(150) < 6 for _ in range(500)])
    texts, names, Y = made_up_words(random, 500), made_up_words(random, 500), np.eye(500)
    written = {"texts": texts[:400], "test_texts": texts[400:], "label_names": names}
    dataset = xbench.Dataset.from_arrays(
        features[:400], Y[:400], features[400:], Y[400:], label_features=features, **written
    )
    assert scores(WarmTree(), dataset)[0]["P@1"] > 95


def test_threads_batches_and_saving_do_not_change_a_ranking_of_texts(tmp_path):
    dataset = with_texts(easy_dataset(rows=200, test_rows=300, topics=40))
    queries = protocol.trial(dataset, 40, 0).queries
    task = xbench.Task.of(dataset, queries=queries)
    one, two = (WarmTree(transductive=True, n_jobs=threads).fit(task) for threads in (1, 2))
    two.save(tmp_path)
    expected, loaded = one.rank(queries, 10), WarmTree.load(tmp_path)
    for rows in (slice(None), slice(7, 8)):
        assert np.array_equal(loaded.rank(queries.take(rows), 10).scores, expected.scores[rows])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [None, ["", "?", "a", "(b)"]])
@pytest.mark.parametrize(
    "texts", [[""] * 8, ["!"] * 8, ["\ud800", "🙂", "東" * 30_000, "a\n", "", "x" * 99, ". .", "b"]]
)
def test_odd_texts_give_every_label_a_finite_score(texts, names):
    task = xbench.Task.from_arrays(None, np.eye(8, 4), texts=texts, label_names=names)
    learner, queries = WarmTree().fit(task), xbench.Rows(None, np.zeros((8, 4)), texts)
    assert np.isfinite(learner.rank(queries, 4).scores).all()
    assert len(learner.rank(queries.take(slice(0)), 2)) == 0


def test_it_reads_real_texts_better_than_the_first_release_did():
    # The first release has 59.5.
    assert scores(WarmTree(), real_dataset("jobbert-esco"), keys=["nDCG@5"])[0]["nDCG@5"] > 61.5
