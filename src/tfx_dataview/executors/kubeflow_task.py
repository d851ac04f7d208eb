"""The container command that compiled Kubeflow pipelines hold: `python -m` and this module."""

from tfx_dataview.kubeflow.task import main

if __name__ == "__main__":
    main()
