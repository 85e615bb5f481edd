// C++ exceptions and longjmp, without WebAssembly's exceptions, which componentize-py cannot pre-initialise.
//
// A throw sets `__THREW__` and returns. The merge crate's `unwind` makes each caller then return too, as far as one
// that has a handler. The names and their meaning are those of LLVM's WebAssemblyLowerEmscriptenEHSjLj pass.
#include <Python.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <utility>

#include "cxa_exception.h"
#include "private_typeinfo.h"

using namespace __cxxabiv1;

extern "C" {

// 0, or 1 for an exception, or the address of a jmp_buf.
uintptr_t __THREW__;
int __threwValue;

static _Unwind_Exception *in_flight;
static uintptr_t second_result;
static bool is_watched;

[[noreturn]] void __abort_message(const char *format, ...) {
    PyGILState_Ensure();
    PyErr_Clear();
    if (PyObject *output = PySys_GetObject("stdout")) {
        Py_XDECREF(PyObject_CallMethod(output, "flush", nullptr));
    }
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDERR_FILENO, "Fatal error in a package's native code: ");
    vdprintf(STDERR_FILENO, format, arguments);
    dprintf(STDERR_FILENO, "\n");
    _Exit(1);
}

// Called when code is entered in the middle of unwinding, which has therefore reached code that cannot take part.
void pysolate_escaped() {
    if (std::exchange(__THREW__, 0) != 1) {
        __abort_message("longjmp did not reach its setjmp");
    }
    __cxa_begin_catch(in_flight);
    std::terminate();
}

static int check_that_unwinding_ended(void *) {
    is_watched = false;
    if (__THREW__ != 0) {
        pysolate_escaped();
    }
    return 0;
}

// The interpreter cannot take part either, so it is asked to check before it runs more of the program.
[[gnu::always_inline]] static inline void unwind(uintptr_t reason, int value) {
    is_watched = is_watched || Py_AddPendingCall(check_that_unwinding_ended, nullptr) == 0;
    __THREW__ = reason;
    __threwValue = value;
}

_Unwind_Reason_Code _Unwind_RaiseException(_Unwind_Exception *exception) {
    in_flight = exception;
    unwind(1, 0);
    return _URC_NO_REASON;
}

void __resumeException(_Unwind_Exception *exception) {
    in_flight = exception;
    unwind(1, 0);
}

void emscripten_longjmp(uintptr_t buffer, int value) { unwind(buffer, value == 0 ? 1 : value); }

void _Unwind_DeleteException(_Unwind_Exception *exception) {
    exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
}

void __cxa_call_unexpected(void *exception) {
    __cxa_begin_catch(exception);
    std::terminate();
}

// `types` ends with a null, as `catch (...)` does. The second result is the type that matched.
void *pysolate_find_catch(const __shim_type_info **types) {
    auto *header = reinterpret_cast<__cxa_exception *>(in_flight + 1) - 1;
    void *thrown = in_flight + 1;
    if (__getExceptionClass(in_flight) == kOurDependentExceptionClass) {
        thrown = reinterpret_cast<__cxa_dependent_exception *>(header)->primaryException;
    }
    for (;; ++types) {
        header->adjustedPtr = thrown;
        if (!*types || (*types)->can_catch(static_cast<__shim_type_info *>(header->exceptionType), header->adjustedPtr)) {
            second_result = reinterpret_cast<uintptr_t>(*types);
            return in_flight;
        }
    }
}

uintptr_t llvm_eh_typeid_for(uintptr_t type) { return type; }

uintptr_t getTempRet0() { return second_result; }

void setTempRet0(uintptr_t value) { second_result = value; }

void __wasm_setjmp(jmp_buf buffer, unsigned label, void *frame) { *buffer = {frame, label}; }

unsigned __wasm_setjmp_test(jmp_buf buffer, void *frame) { return buffer->frame == frame ? buffer->label : 0; }

// Threads take turns in Python code, so native code has only one.
int __cxa_thread_atexit(void (*)(void *), void *, void *) { return 0; }
}
