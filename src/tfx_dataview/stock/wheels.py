"""The wheels in which TFX ships users' modules, made without setuptools.

TFX starts that in a new process, which takes about a second, for each component in every run.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import uuid
import zipfile
from pathlib import Path

from tfx.components.util import udf_utils
from tfx.dsl.io import fileio
from tfx.utils import io_utils


def is_module_file(path: str) -> bool:
    """Tell whether a wheel can hold the file as a module, and TFX's key can name it."""
    name = os.path.basename(path)
    return name != "__init__.py" and bool(re.fullmatch(r"[^.@]+\.py", name))


def package(component_id: str, module_file: str, pipeline_root: str) -> str:
    """Put a module and its siblings in a wheel that is named for them. Return TFX's key for it."""
    module = Path(io_utils.ensure_local(module_file)).absolute()
    names = sorted(name for name in os.listdir(module.parent) if name.endswith(".py"))
    project = re.sub(r"[\W_]+", "_", f"tfx_user_code_{component_id}", flags=re.ASCII).lower()
    release = project.rstrip("_"), f"0.0+{udf_utils._get_version_hash(str(module.parent), names)}"
    wheel = os.path.join(pipeline_root, "_wheels", "{}-{}-py3-none-any.whl".format(*release))
    if not fileio.exists(wheel):
        files = {n: (module.parent / n).read_bytes() for n in names if n != "__init__.py"}
        fileio.makedirs(os.path.dirname(wheel))
        # By TFX's file systems, since a pipeline may be compiled where ours lack a client.
        with fileio.open(partial := f"{wheel}.{uuid.uuid4().hex}.tmp", "wb") as file:
            file.write(_wheel(*release, files))
        fileio.rename(partial, wheel, overwrite=True)
    return f"{module.stem}@{wheel}"


def _wheel(project: str, version: str, modules: dict[str, bytes]) -> bytes:
    info = f"{project}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
    files = modules | {
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = io.StringIO()
    rows = [(name, f"sha256={_digest(content)}", len(content)) for name, content in files.items()]
    csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
    with zipfile.ZipFile(wheel := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | {f"{info}/RECORD": record.getvalue().encode()}).items():
            archive.writestr(name, content)
    return wheel.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
