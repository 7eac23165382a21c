"""What the tests, the benchmarks and the linter share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INSTALLED = (ROOT / ".tools").resolve()

# No client may look for credentials beyond those that it is given.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
