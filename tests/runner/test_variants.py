"""The learner that runs is the one that the user made, however it was written."""

import json
from dataclasses import field
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import xbench
from tests.runner.learners import Votes, entries
from tests.runner.support import LEARNERS, run, write_data
from tests.support import easy_dataset
from xbench.experiment import Experiment
from xbench.experiment.toml import read_experiment
from xbench.experiment.variant import Variant
from xbench.runner.code.bundle import Code
from xbench.specs.parse import build_learner, configure, settings_of

MIX = f"{LEARNERS}:Mix"


class Reads(Votes):
    table: Path = Path("table.txt")
    folder: Path = Path()
    sign = 1

    def __post_init__(self):
        super().__post_init__()
        self.generator, self.twice = np.random.default_rng(), 2 * self.floor

    def key_files(self):
        return [self.table]

    @cached_property
    def label(self):
        return int(self.table.read_text())

    def rank(self, queries, k):
        return xbench.Ranking([[self.label]] * len(queries), [[1.0]] * len(queries))


class Wraps(xbench.Learner):
    learner: xbench.Learner = field(default_factory=Votes)


class Doubles(Votes):
    def __post_init__(self):
        super().__post_init__()
        self.floor *= 2


def check(learner):
    return Experiment.of([], [Variant.of(learner)], {})


@pytest.mark.parametrize("name", ["sign", "warm_up", "twice", "dampnig"])
def test_an_attribute_that_a_run_would_lose_is_refused_by_name(name):
    learner = Reads()
    setattr(learner, name, -1)
    for given in (learner, Wraps(learner=learner)):
        with pytest.raises(xbench.InputError, match=f"{name} was set on the instance"):
            check(given)


def test_a_parameter_that_changes_with_each_copy_is_refused():
    with pytest.raises(xbench.InputError, match="changes floor each time"):
        check(Doubles)


def test_a_changed_parameter_or_a_fitted_instance_is_obeyed():
    learner = Reads().fit(xbench.Task.of(easy_dataset()))
    learner.damping, learner.table, learner._cache = 2, "other.txt", {}
    (variant,) = check(learner).variants

    assert (variant.learner_with({}).damping, variant.learner_with({}).table) == (2.0, Path("other.txt"))


def test_the_key_covers_a_named_file_and_a_path_is_saved():
    shares, seen = easy_dataset().test.labels.toarray().mean(axis=0), []
    for label in (1, 1, 2):
        Path("mine.txt").write_text(str(label))
        seen.append(run(Reads(table=Path("mine.txt")), reveal=[0], keep_models=True).iloc[0])

    assert [each.reused for each in seen] == [False, True, False]
    assert [each["P@1"] for each in seen] == pytest.approx(shares[[1, 1, 2]])
    assert seen[0].code == seen[1].code != seen[2].code
    assert len(list(Path("xbench-results/models").iterdir())) == 2


def test_paths_in_an_experiment_file_start_from_its_folder():
    Path("a b").mkdir()
    Path("a b/mine.txt").write_text("1")
    Path("a b/mine.py").write_text(f"from {__name__} import Reads\nclass Own(Reads): pass")
    Path("a b/e.toml").write_text(
        '[learners.own]\nlearner = "mine.py:Own"\ntable = "mine.txt"\nreveal.40.table = "warm.txt"\n'
        f'[learners.both]\nlearner = "{MIX}"\nlearners = ["own", "mine.py:Own:table=other.txt"]'
    )
    own, both = read_experiment(Path("a b/e.toml"))[1]

    assert (own.learner.table, own.learner.folder) == (Path("a b/mine.txt"), Path("a b"))
    assert own.learner_with(own.settings_at(set(), 40)).table == Path("a b/warm.txt")
    assert [member.table.as_posix() for member in both.learner.learners] == ["a b/mine.txt", "a b/other.txt"]
    assert own.spec({}) == "a b/mine.py:Own:folder=a b,table=a b/mine.txt"
    assert repr(build_learner(both.spec({}))) == repr(both.learner)


@pytest.mark.parametrize(
    "settings",
    [
        "learners=[wrmf:factors=3,rff:learner=wrmf,learner.factors=4],power=2",
        "power=2,learners=wrmf:factors=3,[rff:learner=[wrmf:factors=4]]",
        "learners=wrmf,rff,learners.0.factors=3,learners.1.learner=wrmf,learners.1.learner.factors=4,power=2",
        'learners=["wrmf", "rff:learner=wrmf"],learners.0.factors=3,learners.1.learner.factors=4,power=2',
    ],
)
def test_the_spellings_of_a_list_of_learners_agree(settings):
    variant = Variant.of(f"{MIX}:{settings}")
    first, second = variant.learner.learners
    flat = settings_of(variant.learner)

    assert (variant.learner.power, first.factors, second.learner.factors) == (2, 3, 4)
    assert {"learners.0.factors", "learners.1.learner.factors"} <= variant.pinned
    assert repr(configure(type(variant.learner), json.loads(json.dumps(flat)), "")) == repr(variant.learner)
    assert repr(build_learner(Variant.of(variant.learner).spec({}))) == repr(variant.learner)


@pytest.mark.parametrize(
    ("settings", "message"),
    [("learners=knn,wrmff", "did you mean 'wrmf'"), ("learners=knn,learners.1.k=1", "N from 0 to 0")],
)
def test_a_bad_list_of_learners_is_refused(settings, message):
    with pytest.raises(xbench.InputError, match=message):
        build_learner(f"{MIX}:{settings}")


def test_members_enter_the_key_and_the_code_hash_ignores_parameters():
    codes = [Code.of(build_learner(f"{MIX}:learners={each}")) for each in ("wrmf", "wrmf:factors=3", "knn")]

    assert len({code.identity for code in codes}) == 3
    assert codes[0].version == codes[1].version != codes[2].version


def test_members_get_the_seed_the_threads_their_set_up_and_tuning(cli):
    spec = f"{MIX}:learners=[{LEARNERS}:Votes:diary=a,floor=2,{LEARNERS}:Announces:diary=b]"
    arguments = ["-d", write_data(), "-l", spec, "--reveal", 0, "--seeds", 7, "--threads", 3, "--tune", 1, "--json"]
    (record,) = json.loads(cli("run", *arguments)[1])

    assert [entry["event"] for entry in entries("b")][:2] == ["set up", "fit"]
    assert {(fit["seed"], fit["threads"]) for diary in "ab" for fit in entries(diary, "fit")} == {(7, 3)}
    assert set(record["tuning"]["best"]["settings"]) == {"learners.0.damping", "learners.1.damping", "learners.1.floor"}
