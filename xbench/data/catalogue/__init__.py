"""The catalogue of public data sets: what each is, where it is hosted, and how it is fetched and checked."""

from xbench.data.catalogue.entries import Entry, data_folder, entry, names
from xbench.data.catalogue.fetch import download_folder, load

__all__ = ["Entry", "data_folder", "download_folder", "entry", "load", "names"]
