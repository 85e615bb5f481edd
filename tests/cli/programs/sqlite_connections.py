import os
import sqlite3
import tempfile
import threading
import time

os.chdir(tempfile.mkdtemp(dir="."))
writer, other = sqlite3.connect("db"), sqlite3.connect("db", timeout=0)
writer.execute("create table t(n)")
writer.execute("insert into t values (1)")
print(other.execute("select count(*) from t").fetchall())
try:
    other.execute("insert into t values (2)")
except sqlite3.OperationalError as error:
    print(error)
other.rollback()
writer.commit()


def add(n):
    with sqlite3.connect("db", timeout=300) as own:
        own.execute("insert into t values (?)", [n])
        time.sleep(0.002)
    own.close()


threads = [threading.Thread(target=add, args=[n]) for n in (2, 3, 4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(other.execute("select sum(n) from t").fetchall(), os.listdir())
