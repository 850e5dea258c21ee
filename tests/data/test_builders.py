"""Each shipped recipe, run on a few hand-written files in its sources' formats, served on loopback."""

import dataclasses
import hashlib
import io
import json
import math
import tarfile

import pytest

import xbench
from tests.data.loopback import server, zipped  # noqa: F401
from xbench.data import catalogue
from xbench.data.catalogue import entries

# ruff: noqa: F811

SHIPPED = {name: catalogue.entry(name) for name in catalogue.names()}


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in (files | {"README.md": "not read"}).items():
            member = tarfile.TarInfo(f"repository-commit/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.fixture
def offer(server, monkeypatch):
    """Serves one dict of files for each archive of a shipped entry, which gets their checksum."""

    def serve(name, *archives, pack=tarred):
        entry = SHIPPED[name]
        names = list(entry.mirrors[0].files)
        server.pages = {f"/{file}": pack(files) for file, files in zip(names, archives, strict=True)}
        read = {path: text for files in archives for path, text in files.items() if "blind" not in path}
        lines = sorted(f"{hashlib.sha256(text.encode()).hexdigest()}  {path}\n" for path, text in read.items())
        checksum = entry.recipe.sha256 and hashlib.sha256("".join(lines).encode()).hexdigest()
        mirror = entries.Mirror(offered_by="loopback", files={file: f"{server.url}/{file}" for file in names})
        entry = dataclasses.replace(entry, mirrors=[mirror], recipe=dataclasses.replace(entry.recipe, sha256=checksum))
        monkeypatch.setattr(entries, "_entries", lambda folder: {name: entry})
        return catalogue.download_folder(name)

    return serve


def labels_of(dataset, rows):
    return [[dataset.label_space.names[label] for label in row] for row in rows.labels.tolil().rows]


def test_delicious_takes_the_second_split_in_the_files_order(offer):
    files = {
        "Delicious/Delicious_data.txt": "5 5 2\r\n" + "".join(f"{row % 2} {row}:1.000000\r\n" for row in range(5)),
        "Delicious/delicious_trSplit.txt": "1 5\n2 1\n3 3\n",
        "Delicious/delicious_tstSplit.txt": "4 4\n5 2\n",
    }
    offer("delicious-fold-2", files, pack=zipped)
    dataset = xbench.load_dataset("delicious-fold-2")
    assert (dataset.train.features.indices.tolist(), dataset.test.features.indices.tolist()) == ([0, 2, 4], [1, 3])


def test_citeulike_keeps_frequent_tags_and_fits_on_the_training_rows(offer):
    articles = range(12)
    files = {
        "tags.dat": "rare\ncommon\nsome\n",
        "tag-item.dat": "4 0 1 2 12\n12 " + " ".join(map(str, articles)) + "\n5 1 2 3 4 5\n",
        "mult.dat": "".join(f"2 {100 + article}:1 7:3\n" for article in range(13)),
    }
    offer("citeulike-tags", files)
    dataset = xbench.load_dataset("citeulike-tags")
    test = [each for each in articles if int(hashlib.sha256(b"%d" % each).hexdigest(), 16) % 5 == 0]
    train = [each for each in articles if each not in test]
    assert test and labels_of(dataset, dataset.train) == [["common", "some"][: 1 + (1 <= each <= 5)] for each in train]
    common, unseen = 1 + math.log(3), 1 + math.log(1 + len(train))  # a word in every training row, and one in none
    row = dataset.test.features[[0]]
    assert row.indices.tolist() == [7, 100 + test[0]]
    assert row.data == pytest.approx([value / math.hypot(common, unseen) for value in (common, unseen)], rel=1e-3)


def test_wikispeedia_drops_the_boilerplate_and_self_links(offer):
    def page(title, body):
        header = f"   #copyright\n\n{title}\n\n2007 Schools Wikipedia Selection. Related subjects: A;\nB\n\n"
        return f'{header}   {body}\n   Retrieved from " http://en.wikipedia.org/wiki/X"\n   This reference article\n'

    files = {f"data/plaintext_articles/Apollo_{n}.txt": page(f"Apollo {n}", f"number {n}") for n in range(20)}
    files["data/plaintext_articles/Z%C3%BCrich_Zoo.txt"] = page("Zürich", "see www.zoo.example " + "word " * 600)
    links = [f"Apollo_{n}\tZ%C3%BCrich_Zoo\nApollo_{n}\tApollo_0\n" for n in range(20)]
    links.append("Z%C3%BCrich_Zoo\tApollo_1\n")
    files["data/wikispeedia_paths-and-graph/links.tsv"] = "# links\n\n" + "".join(links)
    offer("wikispeedia-links", files)
    dataset = xbench.load_dataset("wikispeedia-links")
    sides = (dataset.train, dataset.test)
    rows = {text: labels for side in sides for text, labels in zip(side.texts, labels_of(dataset, side), strict=True)}
    assert (rows["Apollo 0 number 0"], rows["Apollo 7 number 7"]) == (["Zürich_Zoo"], ["Apollo_0", "Zürich_Zoo"])
    assert rows["Zürich see" + " word" * 497] == ["Apollo_1"]
    assert dataset.label_space.texts[-1] == "Zürich Zoo"
    for side, is_test in zip(sides, (False, True), strict=True):
        ends = [int.from_bytes(hashlib.sha256(text.lower().encode()).digest()[-8:]) for text in side.texts]
        assert {end % 5 == 0 for end in ends} == {is_test}


JOBBERT = (
    {
        "titles.csv": ",vacancyTitle,conceptUri\n0,Cook (call 012-3456789),esco/o/a\n1,Head  cook @Kitchen,esco/o/a\n"
        '2,"Driver @ Depot, jobs@firm.example",esco/o/b\n',
        "titles.test.csv": ",vacancyTitle,conceptUri\n0,Cook,esco/o/a\n",
    },
    {"tabiya-esco-v1.1.1/csv/occupations.csv": 'ORIGINURI,PREFERREDLABEL,DESCRIPTION\nesco/o/a,cook,"Makes\nfood."\n'},
)


def test_jobbert_joins_two_sources_removes_contacts_and_gives_credit(offer, server, cli):
    folder = offer("jobbert-esco", *JOBBERT)
    assert "will be built from" in catalogue.pending_download("jobbert-esco") and not server.asked
    status, out, err = cli("data", "fetch", "jobbert-esco")
    assert (status, out.strip()) == (0, str(folder)) and "Decorte" in err and "Licence" in err
    dataset = xbench.load_dataset("jobbert-esco")
    assert dataset.train.texts == ("Cook (call )", "Head cook", "Driver @ Depot,")
    assert dataset.label_space.texts == ("cook. Makes food.", "")
    assert len(server.asked) == 2 and catalogue.pending_download("jobbert-esco") is None
    assert [path.name for path in folder.parent.iterdir() if path.is_dir()] == ["jobbert-esco"]


def test_tib_sid_never_reads_the_field_that_repeats_the_labels(offer):
    def record(title, *subjects):
        ids = [{"@id": subject} for subject in subjects]
        book = {"title": title, "abstract": ["Erster Teil", "second part"], "subject": ["Leak"]}
        book["dcterms:subject"] = ids[0] if len(ids) == 1 else ids
        return json.dumps({"@graph": [{"@id": subjects[0], "sameAs": "Leak"}, book]})

    records = {
        "train/Thesis/en/2": record("Roads", "gnd:2"),
        "train/Book/de/9": record("Brücken", "gnd:2", "gnd:1"),
        "train/Book/en/1": record("Bridges", "gnd:1"),
        "dev/Book/en/3": record("Tunnels", "gnd:1"),
        "test/gold-standard-testset/Book/en/4": record("Rails", "gnd:2"),
        "test/blind-testset/Book/en/4": "{}",
    }
    files = {f"library-records-dataset/data/{path}.jsonld": text for path, text in records.items()}
    names = "SubjectID,SubjectName,TrainCount\ngnd:2,Straße,2\ngnd:1,Brücke,2\n"
    files["library-records-dataset/data-analysis/analysis1/subjects_by_split.csv"] = names
    folder = offer("tib-sid", files)
    dataset = xbench.load_dataset("tib-sid", text_columns=["title", "abstract"])
    assert [text.split()[0] for text in dataset.train.texts] == ["Brücken", "Bridges", "Roads"]
    assert labels_of(dataset, dataset.train) == [["gnd:1", "gnd:2"], ["gnd:1"], ["gnd:2"]]
    assert (len(dataset.test), dataset.label_space.texts) == (1, ("Brücke", "Straße"))
    assert (folder / "valid.csv").read_text().splitlines()[1] == "Tunnels,Erster Teil second part,en,Book,gnd:1"
    assert not any(b"Leak" in path.read_bytes() for path in folder.iterdir())


def test_changed_sources_are_refused_and_kept(offer, server, cli):
    folder = offer("jobbert-esco", *JOBBERT)
    first = next(iter(server.pages))
    server.pages[first] = tarred(JOBBERT[0] | {"titles.test.csv": ",vacancyTitle,conceptUri\n0,Cook,esco/o/b\n"})
    status, _, err = cli("data", "fetch", "jobbert-esco")
    assert status == 2 and "checksum" in err and not folder.exists()
    assert len(list(folder.with_name("jobbert-esco.sources").iterdir())) == 2


def test_sources_that_cannot_be_downloaded_may_be_put_in_place_by_hand(offer, server, cli):
    sources = offer("jobbert-esco", *JOBBERT).with_name("jobbert-esco.sources")
    archives, server.pages = list(server.pages.values()), {}
    status, _, err = cli("data", "fetch", "jobbert-esco")
    assert status == 2 and str(sources) in err.splitlines()[-1]
    sources.mkdir()
    for number, archive in enumerate(archives):
        (sources / f"{number}.tar.gz").write_bytes(archive)
    assert len(xbench.load_dataset("jobbert-esco").train) == 3
