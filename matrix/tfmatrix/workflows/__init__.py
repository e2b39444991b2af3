"""What each command does. The command line, the API, nox and pytest all call these, and none of them prints."""
