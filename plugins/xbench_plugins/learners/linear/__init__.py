"""The linear baselines: one classifier a label, and the multiclass SVM."""
