"""Tables as people save them: CSV, TSV, JSON lines, Parquet and xlsx."""
