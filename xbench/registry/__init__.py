"""From a name to the class that a plugin offers under it."""
