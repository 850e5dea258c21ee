"""The files that lie beside a data set's rows, such as label names and label features."""
