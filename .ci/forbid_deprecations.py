"""Makes a deprecated call of ours an error in every process of this environment, workers included."""

import subprocess
import sys
import sysconfig
from pathlib import Path

# PYTHONWARNINGS cannot match the modules of a package; a line of a .pth file runs at every start.
Path(sysconfig.get_path("purelib"), "forbid_deprecations.pth").write_text(
    "".join(
        f"import warnings; warnings.filterwarnings('error', '', {category}, r'(sdcore|sdcli|sdrecipes)\\b')\n"
        for category in ("DeprecationWarning", "PendingDeprecationWarning", "FutureWarning")
    )
)
call = "import warnings; warnings.warn_explicit('old', DeprecationWarning, 'file', 1, 'sdcore.part')"
shown = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True)
if not shown.returncode or "DeprecationWarning: old" not in shown.stderr:
    sys.exit(f"a deprecation warning does not fail a process here: {shown.stderr}")
