"""Starts the cell's target."""

import tfmatrix_probe.target

tfmatrix_probe.target.main()
