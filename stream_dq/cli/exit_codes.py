"""What a script can tell from a command's end. Typer gives 2 for wrong usage, 130 for Ctrl-C."""

FAILED = 1
DIFFERENCES_FOUND = 3
UNAVAILABLE = 4
