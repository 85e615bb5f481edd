"""Downloads one file with pip's session. `pip download` would run a source package's build to learn its name.

Usage: download.py URL|NAME==VERSION FILE
"""

import shutil
import sys
from optparse import Values

from pip._internal.commands.download import DownloadCommand
from pip._internal.req.constructors import install_req_from_line


class Download(DownloadCommand):
    def run(self, options: Values, args: list[str]) -> int:
        wanted, target = args
        session = self.get_default_session(options)
        if "://" not in wanted:
            finder = self._build_package_finder(options=options, session=session, ignore_requires_python=True)
            wanted = finder.find_requirement(install_req_from_line(wanted), upgrade=False).link.url_without_fragment
        with session.get(wanted, stream=True, headers={"Accept-Encoding": "identity"}) as response:
            response.raise_for_status()
            with open(target, "wb") as file:
                shutil.copyfileobj(response.raw, file)
        return 0


if __name__ == "__main__":
    flags = ["--no-binary=:all:", "--no-input", "--disable-pip-version-check"]
    sys.exit(Download("download", "").main([*flags, *sys.argv[1:]]))
