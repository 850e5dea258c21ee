"""ARFF, as Mulan and MEKA write it."""
