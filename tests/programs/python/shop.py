"""A small Flask service."""

import hashlib
import json

from flask import Flask, jsonify

app = Flask(__name__)
CATALOGUE = [{"id": number, "name": f"item {number}", "cents": number * 37 % 1000}
             for number in range(400)]


def price(items):
    total = 0
    for _ in range(20):
        for item in items:
            total += item["cents"] * 119 // 100
    return total


def render(items):
    page = ""
    for _ in range(3):
        for item in items:
            page += f"<li>{item['name']:>20} {item['cents']:>8}</li>"
    return page


def sign(text):
    return hashlib.pbkdf2_hmac("sha256", text.encode(), b"salt", 200).hex()


@app.route("/")
def checkout():
    return jsonify(total=price(CATALOGUE), size=len(render(CATALOGUE)),
                   signature=sign(json.dumps(CATALOGUE[:5])))
