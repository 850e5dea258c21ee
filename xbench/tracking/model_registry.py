"""Adding a saved model to MLflow's registry: that of `MLFLOW_TRACKING_URI`, or else `mlflow.db` in this folder."""

import os
from pathlib import Path

from xbench.errors import InputError
from xbench.model import Model
from xbench.registry.discovery import learner_name
from xbench.tracking.target import environment, root_cause


def check(name: str) -> None:
    """Raise an `InputError` now, rather than after a fit, if the registry is out of reach or forbids the name."""
    os.environ.update(environment())  # MLflow reads some of its settings as it is imported
    from mlflow import MlflowClient

    try:
        MlflowClient().get_registered_model(name)
    except Exception as error:
        if getattr(error, "error_code", None) != "RESOURCE_DOES_NOT_EXIST":
            raise InputError(
                f"MLflow cannot register '{name}': {root_cause(error)}; check the name and MLFLOW_TRACKING_URI"
            ) from error


def register(folder: Path, model: Model, name: str) -> str:
    """Upload the model's folder as a run's artifact, make that the name's next version, and return its address."""
    os.environ.update(environment())
    import mlflow

    try:
        with mlflow.start_run(run_name=name) as run:
            mlflow.log_param("learner", learner_name(type(model.learner)))
            mlflow.log_metrics(_held_out_figures(model))
            mlflow.log_artifacts(str(folder), "model")
        version = mlflow.register_model(f"runs:/{run.info.run_id}/model", name).version
    except Exception as error:
        raise InputError(
            f"the model is saved in {folder}, but MLflow did not register it: {root_cause(error)}; "
            "check MLFLOW_TRACKING_URI"
        ) from error
    return f"models:/{name}/{version}"


def _held_out_figures(model: Model) -> dict[str, float]:
    thresholds = {"cold": model.thresholds.cold, "warm": model.thresholds.warm} if model.thresholds else {}
    return {
        f"{kind}/{figure}": getattr(threshold, figure)
        for kind, threshold in thresholds.items()
        if threshold is not None
        for figure in ("precision", "recall", "unlabelled")
    }
