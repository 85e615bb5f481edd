"""`hashlib.pbkdf2_hmac` (RFC 8018), which CPython otherwise takes from OpenSSL."""

import hashlib
from collections.abc import Buffer


def pbkdf2_hmac(hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None) -> bytes:
    """Derives a key from a password, with HMAC as the pseudorandom function."""
    inner, outer = hashlib.new(hash_name), hashlib.new(hash_name)
    key, salt = bytes(memoryview(password)), bytes(memoryview(salt))
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    length = outer.digest_size if dklen is None else dklen
    if length < 1:
        raise ValueError("key length must be greater than 0.")
    if len(key) > inner.block_size:
        key = hashlib.new(hash_name, key).digest()
    key = key.ljust(inner.block_size, b"\0")
    inner.update(bytes(byte ^ 0x36 for byte in key))
    outer.update(bytes(byte ^ 0x5C for byte in key))

    blocks = []
    for index in range(-(-length // outer.digest_size)):
        link, block = salt + (index + 1).to_bytes(4), 0
        for _ in range(iterations):
            first, second = inner.copy(), outer.copy()
            first.update(link)
            second.update(first.digest())
            link = second.digest()
            block ^= int.from_bytes(link)
        blocks.append(block.to_bytes(outer.digest_size))
    return b"".join(blocks)[:length]


def install() -> None:
    vars(hashlib)["pbkdf2_hmac"] = pbkdf2_hmac
