"""How drafting grows with a document: CPU time for each resource, at two sizes.

python -m benchmarks.drafting
"""

import json
import time

from canarium.drafting import openapi
from canarium.drafting.drafts import Drafter
from canarium.drafting.writing import file_text
from tests.support.described import NUMBER, TEXT, document, resource


def seconds(count: int) -> float:
    """Every second resource needs the one before it as its parent."""
    paths = []
    for number in range(0, count, 2):
        parent = f"kind{number}_id"
        child = resource(f"/kind{number + 1}s", ("name", parent), name=TEXT, **{parent: NUMBER})
        paths += [resource(f"/kind{number}s"), child]
    content = json.dumps(document(*paths)).encode()
    began = time.process_time()
    drafter = Drafter("shop", openapi.operations_of(openapi.parse(content, "api"), "http://127.0.0.1"), {})
    drafts = drafter.drafts((), (), ())
    drafter.uncovered(drafts, {}, set())
    file_text(drafts)
    assert len(drafts) == count
    return time.process_time() - began


if __name__ == "__main__":
    seconds(2)
    for count in (40, 4000):
        took = seconds(count)
        print(f"{count:>5} resources: {took:.2f} s, {took / count * 1000:.2f} ms each")
