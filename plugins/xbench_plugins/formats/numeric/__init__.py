"""Numeric text: lines of `l1,l2 f:v f:v`, as the Repository and LIBSVM write them."""
