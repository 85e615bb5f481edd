"""Drives a cell that needs this client's prices and your approval. Start the service with service.toml first."""

import json
import sys
from typing import Any
from urllib.request import Request, urlopen

SERVICE = sys.argv[1] if len(sys.argv) > 1 else "http://localhost:8080"
PRICES = {"tea": 300, "milk": 150, "cake": 600}
PRICE = {
    "name": "price",
    "description": "A product's price in cents.",
    "input_schema": {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
    # With this contract, the whole loop below is one round trip.
    "effect": "silent-read",
    "temporal": "leased",
    "lease": "10m",
    "speculation": "budgeted",
}
CELL = """
total = sum(price(sku) for sku in ["tea", "milk", "cake"])
reports.write("total.txt", str(total))
total
"""


def post(path: str, body: dict[str, Any]) -> Any:
    with urlopen(Request(SERVICE + path, json.dumps(body).encode())) as response:
        return json.load(response)


def answer(pending: dict[str, Any]) -> dict[str, Any]:
    if pending["kind"] == "approval":
        return {"approved": input(f"Allow {pending['tool']} with {pending['args']!a}? [y/N] ") == "y"}
    sku = pending["args"]["sku"]
    return {"value": PRICES[sku]} if sku in PRICES else {"error": f"there is no {sku}"}


def main() -> None:
    session = "/v1/sessions/" + post("/v1/sessions", {"tools": [PRICE]})["id"]
    result = post(f"{session}/runs", {"code": CELL})
    while result["status"] == "suspended":
        answers = {pending["id"]: answer(pending) for pending in result["pending"]}
        print(f"Resuming with {len(answers)} answers")
        result = post(f"{session}/resume", {"answers": answers})
    print(result["status"], result["value"] if result["error"] is None else result["error"]["message"])


if __name__ == "__main__":
    main()
