"""A running service under load."""

import base64
import collections
import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import urllib3

from experiments.benchmark.timing import latency, row

__all__ = ["load_test"]

_WARDROBE = 300


def load_test(
    address: str, server: psutil.Process, outfits: list[list[str]], photo: bytes, requests: int
) -> None:
    """One client's latency, then 16 clients at once, a tenth of whose requests are bad uploads."""
    pool, idle = urllib3.PoolManager(maxsize=16), server.memory_info().rss

    def post(
        use: str, outfit: list[str], data: bytes = b"", wear: bool = True
    ) -> tuple[int, bytes]:
        request: dict[str, Any] = {"outfit": outfit}
        if data:
            upload = {"item_id": "mine", "type": "top", "photo": base64.b64encode(data).decode()}
            request = {"outfit": [*outfit, "mine"] if wear else outfit, "uploads": [upload]}
        reply = pool.request("POST", f"{address}/api/{use}", json=request)
        return reply.status, reply.data

    def worn(n: int) -> list[str]:
        return outfits[n % len(outfits)]

    latency(
        "Diagnose, then repair", lambda n: (post("diagnose", worn(n)), post("recommend", worn(n)))
    )
    latency("Complete from one item", lambda n: post("complete", worn(n)[:1]), 12)
    latency("Diagnose with an upload", lambda n: post("diagnose", worn(n)[1:], photo), 12)
    latency(
        "Repair, with one photo in the wardrobe",
        lambda n: post("recommend", worn(n), photo, False),
        12,
    )
    latency("Similar outfits", lambda n: post("similar", worn(n)), 12)
    latency(
        "Search the shop", lambda n: pool.request("GET", f"{address}/api/items?search=cut{n}"), 12
    )
    _large_wardrobe(pool, address, worn(0), photo)
    _large_requests(pool, address, server, photo, idle)
    kinds = [("score", b""), ("diagnose", b"")] * 7 + [("recommend", b"")] * 3
    kinds += [("score", photo), ("score", photo[:700]), ("diagnose", b"junk")]
    jobs = [(use, worn(n), data) for n in range(5) for use, data in kinds]
    alone, memory = [post(*job) for job in jobs], []
    statuses = collections.Counter[int]()
    same = 0
    start = time.perf_counter()
    with ThreadPoolExecutor(16) as clients:
        for n, reply in enumerate(
            clients.map(lambda n: post(*jobs[n % len(jobs)]), range(requests))
        ):
            statuses[reply[0]] += 1
            same += reply == alone[n % len(jobs)]
            if n in (requests // 10, requests - 1):
                memory.append(f"{server.memory_info().rss / 1e9:.2f} GB")
    note = f"statuses {dict(statuses)}; {same} as for one client; server {' to '.join(memory)}"
    row(
        f"{requests:,} requests, 16 clients",
        "",
        f"{requests / (time.perf_counter() - start):.0f} requests/s",
        note,
    )


def _large_wardrobe(
    pool: urllib3.PoolManager, address: str, outfit: list[str], photo: bytes
) -> None:
    """Of one photo under many digests, in all the types."""
    types, wardrobe = pool.request("GET", f"{address}/api/info").json()["types"], []
    for n in range(_WARDROBE):
        upload = {"item_id": f"mine {n}", "type": types[n % len(types)]}
        upload["photo"] = base64.b64encode(photo + str(n).encode()).decode()
        (reply,) = pool.request("POST", f"{address}/api/encode", json={"uploads": [upload]}).json()
        wardrobe.append({"item_id": reply["item_id"], "encoded": reply["encoded"]})
    for source in ("wardrobe", "both"):
        body = {"outfit": outfit[:1], "uploads": wardrobe, "source": source}
        latency(
            f"Complete with a wardrobe of {_WARDROBE}, from {source}",
            lambda _, body=body: pool.request("POST", f"{address}/api/complete", json=body),  # type: ignore[misc]
            12,
        )


def _large_requests(
    pool: urllib3.PoolManager, address: str, server: psutil.Process, photo: bytes, idle: int
) -> None:
    """Eight at once, each near the limit: three photos with 24 MB of padding."""
    padded = base64.b64encode(photo + bytes(24_000_000)).decode()
    body = json.dumps({"uploads": [{"item_id": name, "photo": padded} for name in "abc"]}).encode()
    headers = {"content-type": "application/json"}
    with ThreadPoolExecutor(8) as clients:
        url, peak = f"{address}/api/describe", idle
        replies = [clients.submit(pool.request, "POST", url, body, None, headers) for _ in range(8)]
        while not all(reply.done() for reply in replies):
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.01)
    statuses = collections.Counter(reply.result().status for reply in replies)
    row(
        "Eight requests of 96 MB",
        "",
        f"{(peak - idle) / 1e9:.2f} GB over idle",
        f"{dict(statuses)}",
    )
