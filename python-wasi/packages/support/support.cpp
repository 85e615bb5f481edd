// What extension modules need and the guest's libraries lack. All the modules share one copy.
#include <Python.h>

#include <exception>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int descriptor(void *cookie) { return static_cast<int>(reinterpret_cast<intptr_t>(cookie)); }

static ssize_t read_some(void *cookie, char *data, size_t size) { return read(descriptor(cookie), data, size); }

static ssize_t write_all(void *cookie, const char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor(cookie), data + done, size - done);
        if (written <= 0) {
            return -1;
        }
        done += written;
    }
    return size;
}

static int seek(void *cookie, off_t *offset, int whence) {
    *offset = lseek(descriptor(cookie), *offset, whence);
    return *offset < 0 ? -1 : 0;
}

[[noreturn]] static void end_run(const char *what) {
    PyGILState_Ensure();
    PyErr_Clear();
    if (PyObject *output = PySys_GetObject("stdout")) {
        Py_XDECREF(PyObject_CallMethod(output, "flush", nullptr));
    }
    dprintf(STDERR_FILENO,
            "Fatal error: a package's C++ code threw %s, and the guest cannot catch C++ exceptions.%s\n", what,
            strstr(what, "bad_alloc") ? " It ran out of memory; use smaller arrays, or raise the memory limit." : "");
    _Exit(1);
}

extern "C" {

int pysolate_float_flags;

// A stream that leaves its descriptor open when it is closed, since WASI has no dup.
FILE *pysolate_borrow_file(int fd, const char *mode) {
    return fopencookie(reinterpret_cast<void *>(fd), mode, {read_some, write_all, seek, nullptr});
}

void *__cxa_allocate_exception(size_t size) {
    void *exception = malloc(size);
    if (exception == nullptr) {
        end_run("std::bad_alloc");
    }
    return exception;
}

// The packages throw only classes that derive from std::exception alone.
void __cxa_throw(void *exception, void *, void *(*)(void *)) {
    end_run(static_cast<std::exception *>(exception)->what());
}
}
