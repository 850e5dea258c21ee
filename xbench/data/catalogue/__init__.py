"""The catalogue of public data sets: what each is, where it is hosted, and how it is fetched, built and checked."""

from xbench.data.catalogue.entries import Entry, data_folder, entry, entry_with, names
from xbench.data.catalogue.fetch import download_folder, exact_copy, load, load_exact, pending_download

__all__ = [
    "Entry",
    "data_folder",
    "download_folder",
    "entry",
    "entry_with",
    "exact_copy",
    "load",
    "load_exact",
    "names",
    "pending_download",
]
