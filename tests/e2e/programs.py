"""Where the programs under test are, and running one."""

import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SANITY_BUILD_DIR", CHECKOUT / "build")).resolve()
CEILING_SECONDS = 150  # reached only by a test that fails


def execute(*command, status=0, **options):
    """Runs a command to its end. It must exit with `status`, unless that is None."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=CEILING_SECONDS,
        **options,
    )
    assert status in (None, result.returncode), (
        f"{' '.join(words)} exited with {result.returncode}, not {status}\n{result.stdout}{result.stderr}"
    )
    return result
