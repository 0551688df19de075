"""The command line, and the commands that make no run: status, report, export and prune."""
