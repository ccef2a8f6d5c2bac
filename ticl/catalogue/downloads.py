"""Model files at a plain URL, fetched once and then used offline."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ticl.errors import TiclError
from ticl.files import atomic_path, cache_dir


@dataclass(frozen=True)
class UrlFile:
    url: str
    sha256: str = ""  # as much of the start of the hash as the publisher gives

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def manual_path(self) -> Path:
        """Where the download goes, and where a user can put the file by hand."""
        return cache_dir() / "models" / self.filename

    def cached(self) -> Path | None:
        return self.manual_path if self.manual_path.is_file() else None

    def fetch(self) -> Path:
        if path := self.cached():
            return path
        # One switch keeps every model download off the network.
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
            raise self._failure("HF_HUB_OFFLINE is set")
        import pooch
        import requests

        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20)
        with atomic_path(self.manual_path, force=True) as temporary:
            try:
                download(self.url, temporary, None)
            except requests.RequestException as error:
                cause = (
                    type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
                )
                raise self._failure(cause) from error
            if fault := self._fault(temporary):
                raise self._failure(fault)
        return self.manual_path

    def _fault(self, path: Path) -> str | None:
        with path.open("rb") as file:
            # Sign-in and error pages come with status 200, and not every file has a hash to catch them.
            if file.read(256).lstrip()[:1] in (b"", b"<"):
                return "the server sent a page, not the file"
            file.seek(0)
            if self.sha256 and not hashlib.file_digest(file, "sha256").hexdigest().startswith(self.sha256):
                return f"its sha256 does not start with {self.sha256[:16]}"
        return None

    def _failure(self, cause: str) -> TiclError:
        return TiclError(
            f"could not download {self.url} ({cause}): fetch it another way and put it at {self.manual_path}"
        )
