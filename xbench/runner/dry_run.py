"""What a run would do, found without training or writing anything."""

from typing import Any

from xbench.experiment import Experiment, Settings
from xbench.learner import unmet_need
from xbench.results.folder import ResultsFolder
from xbench.runner.plan import Series, plan
from xbench.runner.recorder import stored_result
from xbench.runner.tuning import Study

_FIELDS = ("dataset", "source", "learner", "variant", "params", "reveal", "seed", "transductive")


def dry_run(experiment: Experiment) -> list[dict[str, Any]]:
    """Describe each result, with its state: "cached", "to run", "to tune" or "skipped"."""
    settings = experiment.settings
    folder = ResultsFolder(settings.out) if ResultsFolder.exists(settings.out) else None
    return [row for series in plan(experiment) for row in _rows(series, settings, folder)]


def _rows(series: Series, settings: Settings, folder: ResultsFolder | None) -> list[dict[str, Any]]:
    tuned = Study(series, settings, folder).chosen() if settings.tune else {}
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
