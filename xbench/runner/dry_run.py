"""What a run would do, found without training or writing anything."""

from dataclasses import replace
from itertools import product
from typing import Any

from xbench.experiment import Data, Experiment
from xbench.experiment.settings import Settings
from xbench.learner import unmet_need
from xbench.registry.discovery import learner_name
from xbench.results.folder import ResultsFolder
from xbench.runner.plan import Series, as_json, plan
from xbench.runner.recorder import stored_result
from xbench.runner.tuning import Study
from xbench.specs.parse import settings_of

_FIELDS = ("dataset", "source", "fold", "learner", "variant", "params", "reveal", "seed", "transductive")


def dry_run(experiment: Experiment) -> list[dict[str, Any]]:
    """Describe each result, with its state: "cached", "to run", "to tune" or "skipped".

    A suite's data set that is not on this machine is not fetched. Its results are "to fetch", and `fetch` says what.
    """
    settings = experiment.settings
    folder = ResultsFolder(settings.out) if ResultsFolder.exists(settings.out) else None
    rows, present = [], []
    for data in experiment.datasets:
        download = data.suite and data.suite.pending_download(data.source)
        if download:
            rows += _rows_to_fetch(data, download, experiment)
        else:
            present.append(data)
    all_series = plan(replace(experiment, datasets=tuple(present)))
    return [row for series in all_series for row in _rows(series, settings, folder)] + rows


def _rows_to_fetch(data: Data, download: str, experiment: Experiment) -> list[dict[str, Any]]:
    rows = []
    for variant, seed, level in product(experiment.variants, experiment.settings.seeds, experiment.settings.levels):
        learner = variant.learner_with(variant.settings_at(data.aliases, level))
        row = {"dataset": data.source, "source": data.source, "fold": None, "reveal": level, "seed": seed}
        row |= {"learner": learner_name(type(learner)), "variant": variant.name}
        row |= {"params": as_json(settings_of(learner)), "transductive": bool(learner.transductive)}
        rows.append(row | {"state": "to fetch", "cached": False, "fetch": download})
    return rows


def _rows(series: Series, settings: Settings, folder: ResultsFolder | None) -> list[dict[str, Any]]:
    tuned = Study(series, settings, folder).chosen() if series.trials else {}
    rows = {}
    for fit in series.fits(tuned or {}):
        for level in fit.levels:
            blank = fit.blank(level)
            if unmet_need(fit.learner, series.loaded.dataset.train):
                state = "skipped"
            elif tuned is None:
                state = "to tune"
            else:
                state = "cached" if folder and stored_result(folder, blank, settings) else "to run"
            rows[level] = {name: getattr(blank, name) for name in _FIELDS}
            rows[level] |= {"state": state, "cached": state == "cached"}
    return [rows[level] for level in series.levels]
