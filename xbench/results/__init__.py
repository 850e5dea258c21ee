"""The results folder and its records. Reports and MLflow are views that can be rebuilt from it."""
