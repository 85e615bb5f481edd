# Checks pbkdf2_hmac with short and long keys, several blocks, and bad arguments.
import hashlib

print(hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 4096).hex())
print(hashlib.pbkdf2_hmac("sha256", b"k" * 100, bytearray(b"salt"), 2, dklen=70).hex())
print(hashlib.pbkdf2_hmac("sha512", b"", b"", 1, 8).hex())
for arguments in ("sha1", "text", b"", 1), ("sha1", b"", b"", 0), ("sha1", b"", b"", 1, 0):
    try:
        hashlib.pbkdf2_hmac(*arguments)
    except (TypeError, ValueError) as error:
        print(type(error).__name__)
