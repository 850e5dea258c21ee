"""A shallow tree of linear classifiers over clustered labels: the `label-tree` learner, and the trees of WarmTree."""
