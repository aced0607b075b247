"""Known Python stacks. Usage: shop.py SCENE SECONDS"""

import hashlib
import os
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 4096


class Order:
    def price(self, rounds):
        total = 0
        for number in range(rounds):
            total += number * number  # the hot line
        return total


def by_price(rounds):
    return Order().price(rounds)


def checkout():
    return sorted([20000, 20001], key=by_price)


def compress():
    return zlib.compress(DATA)


def digest():
    for _ in range(4):
        hashlib.sha256(DATA).digest()


def alternate():
    compress()
    digest()


def rebuild():
    """Each function is freed before the next is made, in the same memory."""
    for name, work in (("squeeze", "zlib.compress(DATA)"), ("summing", "hashlib.sha256(DATA)")):
        space = {"zlib": zlib, "hashlib": hashlib, "DATA": DATA}
        exec(f"def {name}():\n    {work}\n    {work}\n{name}()\n", space)
        space.clear()


def descend(depth=600):
    return descend(depth - 1) if depth else Order().price(100000)


def größe_計算():
    return Order().price(50000)


def nap():
    time.sleep(0.02)


def hang(lock):
    with lock:
        pass


def repeat(work):
    """It makes up for a stall, but reads its CPU time only then: Linux preempts in that call."""
    seconds = float(sys.argv[2])
    end = time.monotonic() + seconds
    while time.monotonic() < end or (work is not nap and time.process_time() < seconds):
        work()


def threads():
    other = threading.Thread(target=repeat, args=(compress,))
    other.start()
    repeat(checkout)
    other.join()


def fork():
    if os.fork():
        os.wait()
    else:
        repeat(checkout)


def stuck():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=hang, args=(lock,), daemon=True).start()
    time.sleep(float(sys.argv[2]))


def main():
    scene = globals()[sys.argv[1]]
    print("ready", flush=True)
    scene() if scene in (threads, fork, stuck) else repeat(scene)


main()
