# Checks the libraries that work on files: sqlite3, shelve, shutil, archives, pathlib and the null device.
import contextlib
import os
import shelve
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    print(os.path.samefile(os.getcwd(), folder))
    with contextlib.closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("create table sale(amount)")
        database.executemany("insert into sale values (?)", [(n,) for n in range(5000)])
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        database.execute("vacuum")
        print(database.execute("select sum(amount) from sale").fetchone())
    with shelve.open("shelf") as shelf:
        shelf["key"] = {1}
    with shelve.open("shelf") as shelf:
        print(dict(shelf))

    Path("tree/inner").mkdir(parents=True)
    Path("tree/inner/note.txt").write_text("note")
    shutil.move(shutil.copytree("tree", "copy"), "moved")
    for kind in "zip", "gztar":
        shutil.unpack_archive(shutil.make_archive("packed", kind, "moved"), kind)
    with tarfile.open("packed.tar.gz") as tar, zipfile.ZipFile("packed.zip") as archive:
        print([oct(member.mode & 0o700) for member in tar])
        print([oct(member.external_attr >> 16 & 0o700) for member in archive.infolist()])
    shutil.rmtree("tree")
    print(sorted((str(path), path.read_text()) for path in Path().rglob("*.txt")))

with open(os.devnull, "w") as null, contextlib.redirect_stdout(null):
    print("unseen" * 100_000)
print(repr(Path(os.devnull).read_text()), os.path.exists(os.devnull), os.path.isfile(os.devnull))
