"""From a CSV, JSON, Parquet or Excel file to a table of cells."""
