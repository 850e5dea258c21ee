"""WarmTree: several cheap sources propose labels, and a small network learns how to combine them."""
