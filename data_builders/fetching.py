"""Downloads photos concurrently. What is on disk is not fetched again."""

import hashlib
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from data_builders import images

__all__ = ["fetch"]

_THREADS, _MAX_BYTES = 16, 32 << 20
_RETRIES = urllib3.Retry(3, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
_TIMEOUT = 10, 30  # Seconds to connect, and between bytes.


def fetch(urls: Mapping[str, str], folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """Each item's file, and the cause for each that failed. Failures are tried again next time."""
    paths = {item: folder / hashlib.sha256(url.encode()).hexdigest() for item, url in urls.items()}
    http = requests.Session()  # It follows HTTPS_PROXY, NO_PROXY and REQUESTS_CA_BUNDLE.
    for scheme in ("http://", "https://"):
        http.mount(
            scheme, requests.adapters.HTTPAdapter(pool_maxsize=_THREADS, max_retries=_RETRIES)
        )

    def download(item: str) -> str:
        url = "https:" + urls[item] if urls[item].startswith("//") else urls[item]
        try:
            with http.get(url, timeout=_TIMEOUT, stream=True) as response:
                if response.status_code != 200:
                    return f"{url}: HTTP {response.status_code}"
                data = response.raw.read(_MAX_BYTES, decode_content=True)
            images.decode(data, "the reply", side=64)  # An error page must not pass for a photo.
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            return f"{url}: {error}"
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{uuid.uuid4().hex}.partial"
        partial.write_bytes(data)
        partial.replace(paths[item])
        return ""

    wanted = [item for item, path in paths.items() if not path.exists()]
    with http, ThreadPoolExecutor(_THREADS) as pool:
        causes = list(
            tqdm(pool.map(download, wanted), "Fetching", len(wanted), unit="photo", delay=1)
        )
    return paths, {item: cause for item, cause in zip(wanted, causes, strict=True) if cause}
