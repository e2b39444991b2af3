"""From flags, matrix files and the arguments of the API to one `Matrix`."""
