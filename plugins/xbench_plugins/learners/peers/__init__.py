"""Adapters through which other packages take part. Each package is imported only when it is used."""
