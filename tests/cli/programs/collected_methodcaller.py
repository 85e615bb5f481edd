import gc
import operator
import weakref


class Box:
    pass


box = Box()
box.caller = caller = operator.methodcaller("x", box)
alive = weakref.ref(box)
del box
# This moves the box behind the caller in the collector's order.
gc.collect()
del caller
gc.collect()
print(alive())
