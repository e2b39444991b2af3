import threading
import time


def beat():
    while True:
        print("alive at", time.time())
        time.sleep(0.3)


threading.Thread(target=beat, daemon=True).start()
count = 0
while True:
    count += 1
    print("round", count)
    time.sleep(0.3)
