import threading
import time

ready = threading.Event()
rows = []


def has_enough():
    return len(rows) >= 40


def load():
    while not has_enough():
        rows.append(len(rows))
        time.sleep(0.3)
    ready.set()


threading.Thread(target=load, daemon=True).start()
ready.wait()
