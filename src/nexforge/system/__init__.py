"""The machine: processes, shells, the sandbox, git, connections and the log."""
