"""Plans an experiment's jobs and runs each in a process of its own, here or on a cluster."""
