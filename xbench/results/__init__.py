"""The results folder, which is the truth, and the statistics and the MLflow mirror that are drawn from it."""
