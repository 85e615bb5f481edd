/* Jumps out of nested calls, as a C library reports an error. */
#include <Python.h>
#include <setjmp.h>

static jmp_buf outer, inner;
static volatile int returns;

__attribute__((noinline)) static int descend(int depth, jmp_buf target, int value) {
    volatile char frame[512] = {1};
    if (depth == 0) {
        longjmp(target, value);
    }
    returns += descend(depth - 1, target, value) + frame[0];
    return 0;
}

__attribute__((noinline)) static void between(int value) {
    if (setjmp(inner) == 0) {
        descend(3, inner, 1);
    }
    descend(3, outer, value);
    returns++;
}

/* Gives the value that arrived, and how many of the calls that were jumped over returned. */
static PyObject *jump(PyObject *module, PyObject *value) {
    int arrived = setjmp(outer);
    if (arrived == 0) {
        between(PyLong_AsLong(value));
    }
    return Py_BuildValue("ii", arrived, returns);
}

static PyMethodDef methods[] = {{"jump", jump, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "jumper", NULL, 0, methods};

PyMODINIT_FUNC PyInit_jumper(void) { return PyModuleDef_Init(&module); }
