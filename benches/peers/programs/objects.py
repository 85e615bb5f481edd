# Objects and methods: fill a search tree, and walk it.
class Node:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None

    def add(self, key):
        if key < self.key:
            if self.left is None:
                self.left = Node(key)
            else:
                self.left.add(key)
        elif self.right is None:
            self.right = Node(key)
        else:
            self.right.add(key)

    def height(self):
        return 1 + max(self.left.height() if self.left else 0, self.right.height() if self.right else 0)


def build(count):
    root, key = Node(32_768), 1
    for _ in range(count):
        key = key * 75 % 65_537
        root.add(key)
    return root


print([build(30_000).height() for _ in range(3)])
