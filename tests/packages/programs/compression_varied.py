import bz2
import hashlib
import io
import lzma
import tarfile
import zipfile
from compression import zstd

data = b"".join(b"%d,%x\n" % (n, n * n) for n in range(20_000))
for module in (bz2, lzma, zstd):
    packed = module.compress(data)
    print(module.__name__, packed[:4], module.decompress(packed + packed) == data * 2)
    with module.open(file := io.BytesIO(), "wt", encoding="utf-8") as text:
        print("Zoë", file=text)
    print(module.open(io.BytesIO(file.getvalue()), "rt", encoding="utf-8").readlines())
    for damaged in (packed[:-9], packed[:2] + b"?" + packed[3:]):
        try:
            module.decompress(damaged)
        except Exception as error:
            print(type(error).__module__, type(error).__name__)
print(hashlib.sha256(bz2.compress(data)).hexdigest())

filters = [{"id": lzma.FILTER_DELTA, "dist": 2}, {"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
raw = lzma.compress(data, format=lzma.FORMAT_RAW, filters=filters)
decompressor = lzma.LZMADecompressor(format=lzma.FORMAT_RAW, filters=filters)
print(decompressor.decompress(raw, max_length=8), decompressor.needs_input, lzma.is_check_supported(lzma.CHECK_SHA256))
print(bz2.BZ2Decompressor().decompress(data=bz2.compress(data), max_length=8))
words = zstd.train_dict([data[at : at + 200] for at in range(0, len(data), 200)], 2000)
print(zstd.decompress(zstd.compress(data, level=9, zstd_dict=words), zstd_dict=words) == data)

for method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("a", data)
    print(method, zipfile.ZipFile(file).read("a") == data)
for kind in ("bz2", "xz", "zst"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=f"w:{kind}") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    print(kind, tarfile.open(fileobj=io.BytesIO(file.getvalue())).getnames())
