"""The JSON Schema for editors. `python -m canarium.scenarios.yaml.schema` prints it."""

import json

from canarium.rules.schemas import for_editors
from canarium.scenarios.yaml.format import ScenarioFile

if __name__ == "__main__":
    print(json.dumps(for_editors(ScenarioFile), indent=2))
