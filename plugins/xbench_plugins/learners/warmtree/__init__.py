"""WarmTree: several cheap sources propose labels, and a small network learns how far to trust each."""
