from xbench.storage.streams import read_toml

__all__ = ["read_toml"]
