"""Model files, fetched once and then used offline."""

import os
import sys
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from ticl.errors import TiclError
from ticl.files import atomic_path, cache_dir, file_sha256


@dataclass(frozen=True)
class ModelFile:
    """What every download has in common. A subclass says where the file comes from."""

    _: KW_ONLY
    megabytes: int | None = None  # None where the publisher does not say
    licence: str = "see its publisher's page"

    @property
    def url(self) -> str:
        raise NotImplementedError

    @property
    def manual_path(self) -> Path:
        """Where a user can put the file by hand. It wins over any other copy."""
        return cache_dir() / "models" / self.url.rpartition("/")[2]

    def cached(self) -> Path | None:
        return self.manual_path if self.manual_path.is_file() else None

    def announce(self) -> None:
        print(f"fetching {self.url} ({size_text(self.megabytes)}; licence: {self.licence})", file=sys.stderr)

    def fetch(self) -> Path:
        if path := self.cached():
            return path
        try:
            if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
                raise TiclError("HF_HUB_OFFLINE is set")
            self.announce()
            return self._download()
        except Exception as error:  # the clients raise HTTP, socket and their own error types
            raise TiclError(
                f"could not download {self.url} ({failure_cause(error)}): "
                f"fetch it another way and put it at {self.manual_path}"
            ) from error

    def _download(self) -> Path:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class UrlFile(ModelFile):
    address: str
    sha256: str = ""  # as much of the start of the hash as the publisher gives

    @property
    def url(self) -> str:
        return self.address

    def _download(self) -> Path:
        import pooch

        with atomic_path(self.manual_path, force=True) as temporary:
            pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20)(
                self.url, temporary, None
            )
            # Sign-in and error pages come with status 200, and not every file has a hash to catch them.
            with temporary.open("rb") as file:
                if file.read(256).lstrip()[:1] in (b"", b"<"):
                    raise TiclError("the server sent a page, not the file")
            if self.sha256 and not file_sha256(temporary).startswith(self.sha256):
                raise TiclError(f"its sha256 does not start with {self.sha256[:16]}")
        return self.manual_path


def size_text(megabytes: int | None) -> str:
    return "size unknown" if megabytes is None else f"{megabytes or 'under 1'} MB"


def failure_cause(error: BaseException | None) -> str:
    if isinstance(error, TiclError):
        return str(error)
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"HTTP {status}" if status else type(error).__name__
