"""The command line: one thin file a command. Each imports what is heavy only when it runs."""
