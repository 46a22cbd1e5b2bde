"""Builds, copies and encodes many small objects, for the allocator's benchmark."""

import json

for _ in range(3):
    orders = [{"id": number, "name": f"order {number}",
               "lines": [str(number * line) for line in range(6)]}
              for number in range(20_000)]
    by_name = {order["name"]: order for order in json.loads(json.dumps(orders))}
    sorted(by_name)
