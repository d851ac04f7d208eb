import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tfx_dataview as dv


def test_type_checkers_see_every_public_name_and_each_one_loads():
    imports = ast.walk(ast.parse(Path(dv.__file__).read_text()))
    declared = {
        alias.asname: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tfx_dataview.")
        for alias in node.names
    }
    assert declared == {name: getattr(dv, name).__module__ for name in dv.__all__}


def test_importing_the_package_imports_no_library():
    program = "import sys, tfx_dataview; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pyarrow", "tensorflow", "apache_beam", "tfx"} & set(loaded)


@pytest.mark.parametrize(
    ("component", "module"),
    [
        ("DataViewProvider", "provider"),
        ("DataViewBinder", "binder"),
        ("DataViewStatisticsGen", "statistics"),
        ("DataViewTransform", "transform"),
        ("DataViewBulkInferrer", "bulk_inferrer"),
    ],
)
def test_executors_stay_where_compiled_pipelines_look_for_them(component, module):
    path = getattr(dv, component).EXECUTOR_SPEC.class_path
    assert path == f"tfx_dataview.executors.{module}.Executor"
