"""Every benchmark, one after another: python benchmarks/all.py [NAME ...]"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "compare interfaces pipeline compile inventory checks fetch collection nightly signoff diagnosis causes "
    "stress"
)

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or NAMES.split():
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False).returncode:
            failed.append(name)
    sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
