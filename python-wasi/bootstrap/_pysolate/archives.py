"""Gives an archived file that has no permissions the usual ones. In a recording of version 1, no file has any."""

import tarfile
import zipfile
from typing import Any

FILE_MODE = 0o644
FOLDER_MODE = 0o755

_zip_info = vars(zipfile.ZipInfo)["from_file"].__func__
_tar_info = tarfile.TarFile.gettarinfo


def from_file(cls: type[zipfile.ZipInfo], *args: Any, **kwargs: Any) -> zipfile.ZipInfo:
    info: zipfile.ZipInfo = _zip_info(cls, *args, **kwargs)
    if not info.external_attr >> 16 & 0o777:
        info.external_attr |= (FOLDER_MODE if info.is_dir() else FILE_MODE) << 16
    return info


def gettarinfo(self: tarfile.TarFile, *args: Any, **kwargs: Any) -> tarfile.TarInfo | None:
    info: tarfile.TarInfo | None = _tar_info(self, *args, **kwargs)
    if info is not None and not info.mode & 0o777:
        info.mode |= FOLDER_MODE if info.isdir() else FILE_MODE
    return info


def install() -> None:
    zipfile.ZipInfo.from_file = classmethod(from_file)  # type: ignore[assignment, method-assign]
    tarfile.TarFile.gettarinfo = gettarinfo  # type: ignore[assignment, method-assign]
