/* WebAssembly has no floating-point flags. These hold the ones that code raises on purpose: numpy's own, as for
 * a singular matrix, and those that float_faults.h works out. */
#pragma once
#include_next <fenv.h>

#undef FE_ALL_EXCEPT
#define FE_INVALID 1
#define FE_DIVBYZERO 4
#define FE_OVERFLOW 8
#define FE_UNDERFLOW 16
#define FE_INEXACT 32
#define FE_ALL_EXCEPT 61

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default"))) extern int pysolate_float_flags;
#ifdef __cplusplus
}
#endif

static inline int pysolate_fetestexcept(int flags) { return pysolate_float_flags & flags; }
static inline int pysolate_feraiseexcept(int flags) { return pysolate_float_flags |= flags, 0; }
static inline int pysolate_feclearexcept(int flags) { return pysolate_float_flags &= ~flags, 0; }

#define fetestexcept pysolate_fetestexcept
#define feraiseexcept pysolate_feraiseexcept
#define feclearexcept pysolate_feclearexcept
