"""Downloads photos concurrently. What is on disk is not fetched again."""

import hashlib
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3
from tqdm import tqdm

from data_builders import images
from data_builders.errors import InputError

__all__ = ["fetch"]

_THREADS, _MAX_BYTES = 16, 32 << 20
_RETRIES = urllib3.Retry(3, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
_TIMEOUT = urllib3.Timeout(connect=10, read=30)


def fetch(urls: Mapping[str, str], folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """Each item's file, and the cause for each that failed. Failures are tried again next time."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {item: folder / hashlib.sha256(url.encode()).hexdigest() for item, url in urls.items()}
    http = urllib3.PoolManager(maxsize=_THREADS, retries=_RETRIES, timeout=_TIMEOUT)

    def download(item: str) -> str:
        url = "https:" + urls[item] if urls[item].startswith("//") else urls[item]
        try:
            with http.request("GET", url, preload_content=False) as response:
                if response.status != 200:
                    return f"{url}: HTTP {response.status}"
                data = response.read(_MAX_BYTES)
            images.decode(data, "the reply", side=64)  # An error page must not pass for a photo.
        except (urllib3.exceptions.HTTPError, InputError) as error:
            return f"{url}: {error}"
        partial = folder / f"{uuid.uuid4().hex}.partial"
        partial.write_bytes(data)
        partial.replace(paths[item])
        return ""

    wanted = [item for item, path in paths.items() if not path.exists()]
    with ThreadPoolExecutor(_THREADS) as pool:
        causes = list(
            tqdm(pool.map(download, wanted), "Fetching", len(wanted), unit="photo", delay=1)
        )
    return paths, {item: cause for item, cause in zip(wanted, causes, strict=True) if cause}
