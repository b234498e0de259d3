"""Random trees, and random edits to them of every kind that git records."""

import shutil

from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, Blob
from support.project import write

PATHS = ["one.py", "pkg/two.py", "pkg/three.c", "b/four", "sp ace/é", "z"]
LINES = ["", "def f():", "    pass", "---", "-- ", "-- a/z", "++ b/z", "Only in a: z", "1c1", "x\r"]


def some_lines(chance, count):
    return [
        chance.choice([*LINES, *(f"v{n} = {chance.random()}" for n in range(20))])
        for _ in range(count)
    ]


def new_file(chance):
    ending = chance.choice(["\n"] * 8 + ["", "\0"])
    return Blob(("\n".join(some_lines(chance, chance.choice([1, 8, 40]))) + ending).encode())


def edit(chance, tree):
    path, other = chance.choice(sorted(tree) or PATHS), chance.choice(PATHS)
    kind = chance.choice(
        ["lines"] * 4 + ["rename"] * 2 + ["new", "copy", "delete", "mode", "empty"]
    )
    if kind == "new" or path not in tree:
        tree[other] = new_file(chance)
    elif kind == "empty":
        tree[other] = Blob(b"")
    elif kind == "delete":
        del tree[path]
    elif kind == "mode":
        tree[path] = Blob(tree[path].data, tree[path].mode ^ REGULAR ^ EXECUTABLE)
    elif kind == "copy":
        tree[other] = tree[path]
    elif kind == "rename":
        tree[other] = tree.pop(path)
    else:
        lines = tree[path].data.decode().split("\n")
        at = chance.randrange(len(lines))
        lines[at : at + chance.randint(0, 2)] = some_lines(chance, chance.randint(0, 2))
        tree[path] = Blob("\n".join(lines).encode(), tree[path].mode)


def check_out(directory, tree):
    for entry in directory.glob("[!.]*"):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    directory.mkdir(exist_ok=True)
    for path, blob in tree.items():
        write(directory, {path: blob.data})
        (directory / path).chmod(blob.mode)


def history(chance):
    trees = [{path: new_file(chance) for path in chance.sample(PATHS, 4)}]
    while len(trees) < 4:
        tree = dict(trees[-1])
        for _ in range(chance.randint(1, 4)):
            edit(chance, tree)
        if tree not in (trees[0], trees[-1]):
            trees.append(tree)
    return trees
