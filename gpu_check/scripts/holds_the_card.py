"""Says when it had the card."""

import time

import tfmatrix_probe

tfmatrix_probe.measure("came", time.time())
time.sleep(4)
tfmatrix_probe.measure("left", time.time())
