# The image that Kubeflow tasks run in. Its build context is a checkout of tfx-dataview:
#
#   docker build -f Dockerfile -t IMAGE /path/to/tfx-dataview
#
# Python 3.11 gives TFX 1.21, and `--build-arg PYTHON=3.10` gives TFX 1.16. Choose the one that you
# compile with. TFX 1.21's wheels need the glibc of Debian 13 (trixie), and pyfarmhash, which
# TFX depends on, needs the compiler that the slim image lacks.
ARG PYTHON=3.11
FROM python:${PYTHON}-trixie

COPY pyproject.toml README.md LICENSE /opt/tfx-dataview/
COPY constraints /opt/tfx-dataview/constraints
COPY src /opt/tfx-dataview/src
RUN pip install --no-cache-dir --constraint /opt/tfx-dataview/constraints/pip.txt "/opt/tfx-dataview[kubeflow,gcs]"
# Compile the record reader once, and not in every task.
RUN python -c "from tfx_dataview.records.kernel.library import RECORDS; assert RECORDS.load()"

# Module files arrive through the pipeline root. Install here the libraries that they import.
