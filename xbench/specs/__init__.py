"""From `NAME:a=1` or `file.py:Class` to an instance."""
