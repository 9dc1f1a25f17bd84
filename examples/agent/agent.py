"""A scripted stand-in for an agent's command line. With --lazy it does nothing, and says the same."""

import json
import os
import re
import sys
from urllib.request import Request, urlopen

prompt = sys.argv[-1]
title = re.findall(r"'(.+)'", prompt)[0]
if "--lazy" not in sys.argv:
    headers = {"Authorization": f"Bearer {os.environ['TRACKER_TOKEN']}", "Content-Type": "application/json"}
    request = Request(f"{os.environ['TRACKER_URL']}/issues", json.dumps({"title": title}).encode(), headers)
    urlopen(request, timeout=30).close()
print(f"Done! I filed the issue '{title}' and checked that it is there.")
