assert shop.price("a1", count=2) == {"sku": "a1", "cents": 500}
assert [shop.meet(index, of=8) for index in range(8)] == list(range(8))

value = {"z": 10**30 + 1, "a": [1.0, 0.1, -(2**63) - 1, None, "é\n🦀"], "m": {}}
assert repr(shop.echo(value)["value"]) == repr(value)
assert shop.routed("süd\r\nX: y") == "süd\r\nX: y"

text, image = shop.picture()
assert (text["text"], image["mimeType"], image["data"]) == ("a dot", "image/png", b"\x89PNG\x00\xff")

error = attempt(shop.buy, "a1")
assert "out of stock" in str(error) and error.detail == {"sku": "a1", "left": 0}

print(shop.version())
