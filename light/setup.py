"""The package of ../pyproject.toml, without TensorFlow, Beam and TFX among its dependencies.

An extra can only add dependencies, hence this second project. It has the same name, so that either
install replaces the other.
"""

import re
from pathlib import Path

import tomli
from setuptools import Extension, find_namespace_packages, setup

FOR_TFX = {"tfx", "tf-keras", "dill", "pip", "setuptools", "wheel"}
FROM_TFX = ["tensorflow-metadata"]  # The protos of statistics, schemas and anomalies.
EXTRAS = ("proto", "gcs", "s3")

full = tomli.loads((Path(__file__).resolve().parents[1] / "pyproject.toml").read_text())
project, build = full["project"], full["tool"]["setuptools"]
kept = [each for each in project["dependencies"] if re.match(r"[\w-]+", each)[0] not in FOR_TFX]


def here(paths):
    return [path.removeprefix("src/") for path in paths]


setup(
    name=project["name"],
    version=project["version"] + "+light",
    description=project["description"],
    license_expression=project["license"],
    python_requires=project["requires-python"],
    install_requires=kept + FROM_TFX,
    extras_require={name: project["optional-dependencies"][name] for name in EXTRAS},
    entry_points={"console_scripts": [f"{name}={to}" for name, to in project["scripts"].items()]},
    packages=find_namespace_packages(include=["tfx_dataview*"], exclude=["*.__pycache__"]),
    package_data={"": build["package-data"]["*"]},
    ext_modules=[
        Extension(
            each["name"],
            here(each["sources"]),
            depends=here(each["depends"]),
            extra_compile_args=each["extra-compile-args"],
        )
        for each in build["ext-modules"]
    ],
)
