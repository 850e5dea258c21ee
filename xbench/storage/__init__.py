"""Bytes on disk: opening text, writing files and folders safely, and storing arrays."""
