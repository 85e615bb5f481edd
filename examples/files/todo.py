# ruff: noqa: F821
"""Collect the open tasks of every note in one file."""

tasks = []
for entry in notes.list(recursive=True):
    if entry["name"].endswith(".md"):
        lines = notes.read(entry["path"]).splitlines()
        tasks += [f"{line} ({entry['path']})\n" for line in lines if line.startswith("- [ ]")]

out.write("todo.md", "".join(tasks))
print(out.read("todo.md"), end="")
