import asyncio
import contextvars
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def run(*works, daemon=False):
    threads = [threading.Thread(target=work, daemon=daemon) for work in works]
    for thread in threads:
        thread.start()
    return threads


def join(threads):
    for thread in threads:
        thread.join()


mine, seen, together = threading.local(), {}, threading.Barrier(3)
mine.name, name = "main", contextvars.ContextVar("name", default="unset")
name.set("main")


def own(key):
    had = hasattr(mine, "name")
    mine.name = key
    together.wait()
    seen[key] = (had, mine.name, name.get(), threading.get_ident() == threading.current_thread().ident)
    idents.add(threading.get_ident())
    together.wait()


idents = {threading.get_ident()}
join(run(*(lambda key=key: own(key) for key in "abc")))
print(sorted(seen.items()), mine.name, len(idents), threading.active_count())

# A consumer that starts before its work is there.
jobs, done = queue.Queue(maxsize=1), []
consumer = run(lambda: done.extend(iter(jobs.get, None)))
for job in (1, 2, 3, None):
    jobs.put(job)
    time.sleep(0.001)
join(consumer)
print(done)

# Threads that go on until they are told to stop, and a main thread that polls.
stop, rounds = False, [0, 0]


def sleeps():
    while not stop:
        rounds[0] += 1
        time.sleep(0.001)


def spins():
    while not stop:
        rounds[1] += 1


threads = run(sleeps) + run(spins, daemon=True)
while min(rounds) < 3:
    pass
threads[0].join(0.001)
print([thread.is_alive() for thread in threads])
stop = True
join(threads)

for lock in (threading.Lock(), threading.RLock()):
    total = [0]

    def add():
        with lock:
            before = total[0]
            time.sleep(0.001)
            total[0] = before + 1

    with lock:
        threads = run(*[add] * 5)
        join(run(lambda: print(lock.acquire(False), lock.acquire(timeout=0.001))))
    join(threads)
    print(total)

with ThreadPoolExecutor(3, "w", lambda: setattr(mine, "name", threading.current_thread().name)) as pool:
    print(sorted(set(pool.map(lambda _: (together.wait(), mine.name)[1], range(9)))))

loop = asyncio.new_event_loop()
threads = run(loop.run_forever)
print(asyncio.run_coroutine_threadsafe(asyncio.sleep(0.001, "from the loop"), loop).result())
loop.call_soon_threadsafe(loop.stop)
join(threads)
loop.close()


def recurse():
    try:
        (dive := lambda: list(map(lambda _: dive(), "x")))()
    except RecursionError:
        print("RecursionError", sys.exception() is not None)


join(run(recurse))
run(threading.Event().wait, daemon=True)
run(lambda: (time.sleep(0.001), print("after the main thread")))
