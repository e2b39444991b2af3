import threading
import time


def report():
    print("alive at", time.time())
    timer = threading.Timer(0.5, report)
    timer.daemon = True
    timer.start()


report()
lock = threading.Lock()
with lock:
    lock.acquire()
