"""Describes the machine and the Python that the peers run on. The argument is cpu or cuda."""

import json
import platform
import sys
from pathlib import Path

import torch


def main() -> None:
    cpu = torch.cpu.get_capabilities()["cpu_name"]
    description = f"{cpu} ({torch.backends.cpu.get_cpu_capability()})"
    if sys.argv[1] == "cuda":
        description += f", {torch.cuda.get_device_name()}"
    description += f"; Python {platform.python_version()}, PyTorch {torch.__version__}"
    print(json.dumps({"about": description, "packages": str(Path(torch.__file__).parent.parent)}))


if __name__ == "__main__":
    main()
