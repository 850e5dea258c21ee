"""Item-item models: a query's revealed labels y score the others by y B, for a label × label matrix B."""
