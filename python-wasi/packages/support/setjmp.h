// Takes the place of wasi-libc's, which wants WebAssembly's own exceptions. The compiler rewrites calls of these two.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef struct __jmp_buf_tag {
    void *frame;
    unsigned label;
} jmp_buf[1], sigjmp_buf[1];

__attribute__((returns_twice)) int setjmp(jmp_buf);
__attribute__((noreturn)) void longjmp(jmp_buf, int);

#ifdef __cplusplus
}
#endif

#define setjmp setjmp
#define _setjmp setjmp
#define _longjmp longjmp
#define sigsetjmp(buffer, mask) setjmp(buffer)
#define siglongjmp longjmp
