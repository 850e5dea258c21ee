"""The linear baselines: one-vs-all classifiers, and the multiclass SVM."""
