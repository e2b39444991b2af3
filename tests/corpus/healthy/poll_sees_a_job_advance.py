import os
import subprocess
import time

job = subprocess.Popen(["sh", "-c", "for n in $(seq 12); do sleep 1; mkdir part-$n; done"])
while job.poll() is None:
    parts = len(os.listdir("."))
    time.sleep(0.3)
print(parts)
