"""PD-Sparse: a linear model that is sparse in the primal and in the dual."""
