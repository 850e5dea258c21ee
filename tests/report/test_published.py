import csv
import dataclasses
import re

import pytest

from tests.report import made
from tests.support import real_dataset
from xbench.data import catalogue
from xbench.report.analysis.published import publication
from xbench.scoring import parse_metric

EURLEX = {"train_rows": 15539, "test_rows": 3809, "features": 5000, "labels": 3993}


def published(cli, *arguments):
    lines = made.csv_lines(cli("report", "--format", "csv", *arguments)[1], status="published")
    return {(line["learner"], int(line["reveal"]), line["metric"]): float(line["value"]) for line in lines}


def test_every_figure_has_a_catalogue_entry_a_metric_and_a_source():
    with (catalogue.data_folder() / "published.csv").open() as file:
        lines = list(csv.DictReader(file))
    loaded = [each for name in {line["dataset"] for line in lines} for each in publication(name).figures.values()]
    assert sum(map(len, loaded)) == len(lines)
    assert all(parse_metric(key) and 0 < figure.value < 1 for each in loaded for (_, key), figure in each.items())


def test_the_repositorys_bibtex_is_known_by_its_fingerprint_under_any_name(cli, folder):
    made.add(folder, dataclasses.replace(real_dataset("bibtex"), name="mine"), "sleec-lite")
    assert published(cli)["SLEEC", 0, "P@1"] == 0.6508
    text = cli("report", "--metrics", "P@1")[1]
    assert re.search(r"^SLEEC \(published\) +65\.08$", text, re.MULTILINE)
    assert "The Extreme Classification Repository" in made.prose(text)


def test_eurlex_labels_are_known_by_their_fingerprint(cli, folder):
    data = real_dataset("eurlex-4k-labels")
    made.add(folder, data, "wrmf", levels=(20,), status="skipped")
    assert re.search(r"^WRMF +8\.87$", cli("report", "--metrics", "PSP@1")[1], re.MULTILINE)


def test_the_same_name_and_shape_with_another_split_gets_none(cli, folder):
    bibtex = real_dataset("bibtex")
    made.add(folder, dataclasses.replace(bibtex, test=bibtex.test.take(slice(None, None, -1))), "sleec-lite")
    assert "ublished" not in cli("report")[1]


def test_a_download_gets_them_with_the_supplements_own_psndcg(cli, folder):
    made.add(folder, made.dataset(), "unrelated")
    data = dataclasses.replace(made.dataset(seed=1), catalogue_entry="eurlex-4k")
    made.add(folder, data, "wrmf", levels=(20, 40), shape=EURLEX)
    figures = published(cli)
    assert figures["WRMF", 40, "P@1"] == 0.2877
    assert {key for _, _, key in figures if "PSnDCG" in key} == {f"PSnDCG-matlab@{k}" for k in (1, 3, 5)}
    assert made.csv_lines(cli("report", "--format", "csv")[1], variant="wrmf", metric="PSnDCG-matlab@5")


def test_a_download_that_was_cut_down_gets_none(cli, folder):
    made.add(folder, dataclasses.replace(made.dataset(), catalogue_entry="eurlex-4k"), "wrmf", levels=(20,))
    assert not published(cli)


def test_other_propensities_get_only_the_plain_metrics(cli, folder):
    data = dataclasses.replace(made.dataset(), catalogue_entry="eurlex-4k", propensity_a=0.6)
    made.add(folder, data, "wrmf", levels=(20,), shape=EURLEX)
    assert {key.partition("@")[0] for _, _, key in published(cli)} == {"P", "nDCG"}


@pytest.mark.parametrize("format", ["table", "html", "markdown", "latex"])
def test_they_can_be_shown_alone(cli, format):
    status, text, _ = cli("report", "--published", "EURLex-4K", "--format", format)
    assert (status, "22.71" in text, "Prabhu" in text, "Bhatia" in text) == (0, True, True, True)


@pytest.mark.parametrize(("name", "message"), [("bibtx", "did you mean 'bibtex'"), ("aloi", "no published figures")])
def test_a_data_set_without_any(cli, name, message):
    status, _, error = cli("report", "--published", name)
    assert (status, message in error) == (2, True)
