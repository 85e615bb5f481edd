// Each function throws in one way, and returns a text of what it then saw.
#include <Python.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

static std::string seen;
// This needs the interpreter to have started.
static PyObject *const constructed = PyObject_Repr(PyExc_ValueError);

struct Noted {
    const char *name;
    ~Noted() { seen += name + std::string(std::uncaught_exceptions() ? "! " : " "); }
};

struct Padding {
    virtual ~Padding() = default;
    long filler[3] = {};
};

struct Custom : Padding, std::runtime_error {
    Custom() : std::runtime_error("custom") {}
};

[[gnu::noinline]] static int descend(int depth) {
    volatile char frame[512] = {1};
    if (depth == 0) {
        throw Custom();
    }
    // There is no handler here, and this must not be reached.
    seen += std::to_string(descend(depth - 1) + frame[0]);
    return 0;
}

static void destructors() {
    Noted outer{"outer"};
    try {
        Noted inner{"inner"};
        descend(3);
    } catch (const std::logic_error &) {
        seen += "wrong ";
    } catch (const std::exception &error) {
        seen += error.what() + std::string(" ");
    }
}

static void rethrown() {
    std::exception_ptr kept;
    try {
        try {
            throw 7;
        } catch (...) {
            seen += "any ";
            throw;
        }
    } catch (int) {
        kept = std::current_exception();
    }
    try {
        std::rethrow_exception(kept);
    } catch (int number) {
        seen += std::to_string(number);
    }
}

static void while_unwinding() {
    struct Handles {
        ~Handles() {
            try {
                throw 1.5;
            } catch (double) {
                seen += "second ";
            }
        }
    };
    Handles handles;
    throw std::runtime_error("first");
}

static void through_a_callback() {
    std::vector<int> numbers{3, 1, 2};
    std::function<bool(int, int)> order = [](int, int) -> bool { throw std::invalid_argument("no order"); };
    std::sort(numbers.begin(), numbers.end(), order);
}

static void from_the_library() { seen += std::to_string(std::stoi("x")); }

static void out_of_memory() {
    std::vector<char> large(1u << 30, 1);
    seen.assign(large.data(), large.size());
}

template <void (*function)()> static PyObject *guarded(PyObject *, PyObject *) {
    seen.clear();
    try {
        function();
        return PyUnicode_FromString(seen.c_str());
    } catch (const std::bad_alloc &) {
        return PyErr_NoMemory();
    } catch (const std::exception &error) {
        return PyErr_Format(PyExc_ValueError, "%s%s", seen.c_str(), error.what());
    }
}

static PyObject *unguarded(PyObject *, PyObject *) { return PyLong_FromLong(descend(1)); }

static PyObject *from_a_constructor(PyObject *, PyObject *) { return Py_NewRef(constructed); }

static PyMethodDef methods[] = {
    {"from_a_constructor", from_a_constructor, METH_NOARGS},
    {"destructors", guarded<destructors>, METH_NOARGS},
    {"rethrown", guarded<rethrown>, METH_NOARGS},
    {"while_unwinding", guarded<while_unwinding>, METH_NOARGS},
    {"through_a_callback", guarded<through_a_callback>, METH_NOARGS},
    {"from_the_library", guarded<from_the_library>, METH_NOARGS},
    {"out_of_memory", guarded<out_of_memory>, METH_NOARGS},
    {"unguarded", unguarded, METH_NOARGS},
    {},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "thrower", nullptr, 0, methods};

PyMODINIT_FUNC PyInit_thrower() { return PyModuleDef_Init(&module); }
