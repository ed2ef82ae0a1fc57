"""The shop's product search, for `make demo` to profile. It brings its own customers."""

import difflib
import heapq
import http.client
import json
import math
import random
import re
import signal
import socketserver
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlencode, urlsplit

SEARCHES_PER_SECOND = 24
TIDE_SECONDS = 170
MAX_BACKLOG_SECONDS = 2

STYLES = "antique compact folding handmade modern nordic polished rustic slender woven".split()
MATERIALS = "bamboo brass copper cotton glass granite leather linen marble oak slate wool".split()
THINGS = "basket bench blanket chair clock kettle lamp mirror shelf stool table tray vase".split()


@dataclass(frozen=True)
class Product:
    sku: str
    title: str
    material: str
    cents: int
    rating: float


def tokenize(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


class Index:
    def __init__(self, products: list[Product]) -> None:
        self.products = products
        self.postings: dict[str, set[int]] = defaultdict(set)
        for number, product in enumerate(products):
            for term in tokenize(product.title):
                self.postings[term].add(number)

    def correct_spelling(self, term: str) -> list[str]:
        if term in self.postings:
            return [term]
        return difflib.get_close_matches(term, self.postings.keys(), n=1, cutoff=0.5)

    def parse_query(self, text: str) -> list[str]:
        return [known for term in tokenize(text) for known in self.correct_spelling(term)]

    def find_matches(self, terms: list[str]) -> list[Product]:
        numbers = {number for term in terms for number in self.postings[term]}
        return [self.products[number] for number in numbers]

    def rarity(self, term: str) -> float:
        return math.log(len(self.products) / len(self.postings[term]))

    def relevance(self, product: Product, terms: list[str]) -> float:
        words = tokenize(product.title)
        return sum(self.rarity(term) for term in terms if term in words) + product.rating / 10

    def rank(self, matches: list[Product], terms: list[str]) -> list[Product]:
        return heapq.nlargest(24, matches, key=lambda product: self.relevance(product, terms))


def price_band(cents: int) -> str:
    return f"under {(cents // 5000 + 1) * 50}"


def count_facets(matches: list[Product]) -> dict[str, Counter[str]]:
    return {"material": Counter(product.material for product in matches),
            "price": Counter(price_band(product.cents) for product in matches)}


def render_results(best: list[Product], facets: dict[str, Counter[str]]) -> bytes:
    return json.dumps({"results": [asdict(product) for product in best], "facets": facets}).encode()


def search(index: Index, text: str) -> bytes:
    terms = index.parse_query(text)
    matches = index.find_matches(terms)
    return render_results(index.rank(matches, terms), count_facets(matches))


def load_catalog() -> list[Product]:
    chance = random.Random(1)
    titles = [(f"{style} {material} {thing}".capitalize(), material)
              for style in STYLES for material in MATERIALS for thing in THINGS]
    return [Product(f"SKU-{number * 7:07}", title, material, chance.randrange(99, 20000),
                    round(chance.uniform(1, 5), 1))
            for number, (title, material) in enumerate(titles)]


class SearchHandler(BaseHTTPRequestHandler):
    index = Index(load_catalog())
    timeout = 5

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        text = parse_qs(url.query).get("q")
        if url.path != "/search" or not text:
            self.send_error(404, "GET /search?q=WORDS")
            return
        body = search(self.index, text[0][:200])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Only errors are logged."""


def type_query(chance: random.Random) -> str:
    """Three words, with a letter missed out."""
    text = " ".join(chance.choice(words) for words in (STYLES, MATERIALS, THINGS))
    slip = chance.randrange(len(text))
    return text[:slip] + text[slip + 1:]


def send_search(port: int, text: str) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/search?" + urlencode({"q": text}))
    json.load(connection.getresponse())
    connection.close()


def run_shopper(port: int) -> None:
    """Keeps to a timetable, so a slower service gets as many searches."""
    chance = random.Random(2)
    due = time.monotonic()
    while True:
        send_search(port, type_query(chance))
        rate = SEARCHES_PER_SECOND * (1 + 0.25 * math.sin(math.tau * due / TIDE_SECONDS))
        due = max(due + chance.uniform(0.5, 1.5) / rate, time.monotonic() - MAX_BACKLOG_SECONDS)
        time.sleep(max(due - time.monotonic(), 0))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socketserver.TCPServer(("127.0.0.1", 0), SearchHandler) as server:
        port = server.socket.getsockname()[1]
        print(f"search: taking queries on port {port}", file=sys.stderr)
        threading.Thread(target=run_shopper, args=[port], daemon=True).start()
        server.serve_forever()


if __name__ == "__main__":
    main()
