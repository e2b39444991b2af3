import os
import time

tries = 0
while not os.path.exists("checkpoint"):
    tries += 1
    print("no checkpoint yet, try", tries)
    time.sleep(0.3)
