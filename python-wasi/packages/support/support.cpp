// What extension modules need and the guest's libraries lack. All the modules share one copy.
#include <stdint.h>
#include <stdio.h>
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

extern "C" {

int pysolate_float_flags;

// A stream that leaves its descriptor open when it is closed, since WASI has no dup.
FILE *pysolate_borrow_file(int fd, const char *mode) {
    return fopencookie(reinterpret_cast<void *>(fd), mode, {read_some, write_all, seek, nullptr});
}
}
