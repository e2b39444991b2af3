"""Reading the text of an issue: its scripts, its versions and its error."""
