"""What a run would do, found without training or writing anything."""

from typing import Any

from xbench.experiment import Experiment
from xbench.learner import unmet_need
from xbench.results.folder import ResultsFolder
from xbench.runner.plan import Series, plan
from xbench.runner.recorder import stored_result
from xbench.runner.tuning import Study


def dry_run(experiment: Experiment) -> list[dict[str, Any]]:
    """For each result: what it is, and whether it is "cached", "to run", "to tune" or "skipped"."""
    settings = experiment.settings
    folder = ResultsFolder(settings.out) if (settings.out / "format.json").exists() else None

    def rows(series: Series) -> list[dict[str, Any]]:
        tuned = Study(series, settings).chosen() if settings.tune else {}
        found = {}
        for fit in series.fits(tuned or {}):
            for level in fit.levels:
                blank = fit.blank(level)
                if unmet_need(fit.learner, series.loaded.dataset.train):
                    state = "skipped"
                elif tuned is None:
                    state = "to tune"
                else:
                    state = "cached" if folder and stored_result(folder, blank, settings) else "to run"
                names = ("dataset", "source", "learner", "variant", "params", "reveal", "seed", "transductive")
                found[level] = {name: getattr(blank, name) for name in names} | {
                    "state": state,
                    "cached": state == "cached",
                }
        return [found[level] for level in series.levels]

    return [row for series in plan(experiment) for row in rows(series)]
