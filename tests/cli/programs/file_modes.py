import os
import shutil
import stat
import tempfile
import zipfile
from pathlib import Path

os.chdir(tempfile.mkdtemp(dir="."))
os.umask(0o022)


def show(*paths):
    print(*(stat.filemode(os.stat(path).st_mode) for path in paths))


Path("plain").touch()
os.mkdir("folder")
os.mkdir("private", 0o700)
os.close(os.open("key", os.O_CREAT | os.O_WRONLY, 0o600))
show(".", "plain", "folder", "private", "key", tempfile.mkstemp(dir=".")[1])
print(oct(os.umask(0o077)))
open("masked", "w").close()
os.makedirs("deep/er")
os.umask(0o022)
show("masked", "deep/er")

try:
    os.symlink("plain", "link")
except PermissionError:
    os.link("plain", "link")
os.chmod("link", 0o750)
with open("key") as file:
    os.fchmod(file.fileno(), 0o640)
os.chmod("er", 0o711, dir_fd=os.open("deep", os.O_RDONLY))
show("plain", "key", "deep/er")
print(os.path.samefile("plain", "link"), os.path.samefile("plain", "key"), os.stat("key").st_nlink)
try:
    os.chmod("absent", 0o600)
except FileNotFoundError as error:
    print(error.filename)

shutil.copy("key", "deep/copy")
shutil.copytree("deep", "tree")
show("tree", "tree/er", "tree/copy")
with zipfile.ZipFile("a.zip", "w") as archive:
    archive.write("key")
    print(oct(archive.getinfo("key").external_attr >> 16))
