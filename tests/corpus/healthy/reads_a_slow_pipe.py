import os
import subprocess

reading, writing = os.pipe()
subprocess.Popen(["sh", "-c", "for n in $(seq 12); do sleep 1; echo $n; done"], stdout=writing)
os.close(writing)
with open(reading) as pipe:
    print(len(pipe.read()))
