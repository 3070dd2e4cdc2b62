"""The `frh` command: arguments and printing."""
