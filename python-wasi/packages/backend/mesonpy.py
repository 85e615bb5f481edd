"""Stands in for the packages' build backend, which `pip download` would run on a native build just to learn a name."""

import shutil
from email.parser import BytesHeaderParser
from pathlib import Path


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    fields = BytesHeaderParser().parsebytes(Path("PKG-INFO").read_bytes())
    folder = Path(metadata_directory, f"{fields['Name']}-{fields['Version']}.dist-info")
    folder.mkdir()
    shutil.copy("PKG-INFO", folder / "METADATA")
    return folder.name
