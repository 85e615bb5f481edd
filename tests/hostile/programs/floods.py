import itertools
import select
import threading
import time


def open_calls():
    answers = [attempt(plm.linearize, STUCK, pack(n), 1) for n in range(2000)]
    return sum(type(answer) is int for answer in answers), answers[-1]


def open_files():
    held = [os.open(str(n), os.O_CREAT | os.O_WRONLY) if n % 2 else os.scandir() for n in itertools.count()]


def open_devices():
    held = []
    while True:
        held.append(os.open("/dev/null", os.O_RDWR))


def entries():
    for n in itertools.count():
        os.mkdir(f"{n:0255}")


def output():
    for n in itertools.count():
        os.write(1 + n % 2, b"x" * (n % 50))


def argument():
    write(bytes(32 << 20))


def keyword():
    write(**{"k" * (1 << 20): 1})


def path():
    open("a/" * (8 << 20))


def sparse_file():
    os.pwrite(os.open("file", os.O_CREAT | os.O_WRONLY), b"x", 2**62)


def small_objects():
    hoard = {}
    while True:
        hoard[str(len(hoard))] = {}


def chain():
    # Freeing this overflows the interpreter's stack.
    link = None
    while True:
        link = (link,)


def deadlock():
    lock = threading.Lock()
    with lock, lock:
        pass


def endless():
    file = os.open("file", os.O_CREAT | os.O_RDWR)
    print("begun")
    step = eval(f"lambda: {inputs['step']}", globals() | locals())
    while True:
        step()


chosen()
