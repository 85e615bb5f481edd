# Checks the common uses of threads, whose output is the same in any order that they could run in.
import asyncio
import concurrent.futures as cf
import contextvars
import queue
import threading
import time

print(list(cf.ThreadPoolExecutor(2).map(pow, range(5), [2] * 5)))

with cf.ThreadPoolExecutor(thread_name_prefix="job") as pool:
    failed = pool.submit(int, "x")
    print(type(failed.exception()).__name__, pool.submit(lambda: threading.current_thread().name).result()[:4])
    polled = pool.submit(sum, [1, 2])
    while not polled.done():
        time.sleep(0.001)
    print(polled.result(), threading.current_thread() is threading.main_thread())
try:
    pool.submit(print)
except RuntimeError as error:
    print(error)

lock = threading.Lock()


def nested(number):
    with lock, cf.ThreadPoolExecutor() as inner:
        return sum(inner.map(abs, range(number)))


local = threading.local()
with cf.ThreadPoolExecutor(3, initializer=setattr, initargs=(local, "ready", True)) as pool:
    print(list(pool.map(nested, range(5))), pool.submit(lambda: local.ready).result())

jobs, squares = queue.Queue(), []


def consume():
    while True:
        squares.append(jobs.get() ** 2)
        jobs.task_done()


for _ in range(3):
    threading.Thread(target=consume, daemon=True).start()
for number in range(6):
    jobs.put(number)
jobs.join()
print(sorted(squares))

barrier, passed = threading.Barrier(4), queue.SimpleQueue()
threads = [threading.Thread(target=lambda: passed.put(barrier.wait())) for _ in range(4)]
for thread in threads:
    thread.start()
print(sorted(passed.get() for _ in threads), threading.Event().wait(0.01))
for thread in threads:
    thread.join()
print([thread.is_alive() for thread in threads])

request = contextvars.ContextVar("request", default="none")


async def main():
    request.set("mine")
    loop = asyncio.get_running_loop()
    print(await asyncio.to_thread(request.get), await loop.run_in_executor(None, request.get))
    print(await asyncio.to_thread(asyncio.run, asyncio.sleep(0, "inner loop")))
    try:
        await asyncio.wait_for(asyncio.to_thread(time.sleep, 0.2), 0.01)
    except TimeoutError:
        print("timed out")


asyncio.run(main())
threading.Thread(target=lambda: (time.sleep(0.05), print("joined at exit"))).start()
