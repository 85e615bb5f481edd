# Writes a marker all over the guest's memory, or looks through all of that memory for it.
import io
import opcode
import struct

from _pysolate import app

PAGE = 4096
MARKER = bytes.fromhex(inputs["marker"])


def whole_memory():
    """A bytearray over the guest's address space, which Python has no honest way to see."""
    start = bytes.__basicsize__ - 1
    header = struct.pack("7I", 1 << 29, id(bytearray), 2**31 - 1, 2**31 - 1, 0, 0, 0)
    pointer = struct.pack("I", id(header) + start)
    code = (lambda: None).__code__.replace(co_consts=(None, header))
    index = (id(pointer) + start - id(code.co_consts) - tuple.__basicsize__) // 4 % 2**32
    steps = [("EXTENDED_ARG", index >> shift & 255) for shift in (24, 16, 8)]
    steps += [("LOAD_CONST", index & 255), ("RETURN_VALUE", 0)]
    return eval(code.replace(co_code=bytes(n for name, arg in steps for n in (opcode.opmap[name], arg)))), header


everything, _header = whole_memory()
view = memoryview(everything)
# The idle end of the C stack, and an object in the interpreter's image.
STACK, IMAGE = 16 * PAGE, id(app._reserve[0]) + PAGE
hoard = []


def fill():
    page = MARKER * (PAGE // len(MARKER))
    for start in (STACK, IMAGE):
        for at in range(start, start + 32 * PAGE, PAGE):
            view[at : at + PAGE] = page
    hoard.append(page * (inputs["bytes"] // PAGE))


def fill_and_end():
    fill()
    print("filled")
    together()
    exec(inputs["ending"])


def scan():
    """Goes on until it passes the end of memory, which crashes the guest. Only a filled page has the marker twice."""
    # This grows the memory without writing to it.
    untouched = io.BufferedReader(io.BytesIO(), 24 << 20)
    if inputs["plant"]:
        fill()
    seen = set()
    for start in range(PAGE, 2**31, 16 * PAGE):
        at = everything.find(MARKER, start - PAGE + 1, start + 15 * PAGE)
        while at >= 0 and not everything.startswith(MARKER, at + len(MARKER)):
            at = everything.find(MARKER, at + 1, start + 15 * PAGE)
        place = "stack" if at < 1 << 20 else "image" if IMAGE <= at < IMAGE + 32 * PAGE else "heap"
        if at >= 0 and place not in seen:
            seen.add(place)
            print(place)
        if start > id(untouched) + (24 << 20) and "far" not in seen:
            seen.add("far")
            print("far", file=sys.stderr)


chosen()
