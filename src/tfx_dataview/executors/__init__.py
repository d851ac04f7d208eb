"""The components' executors. Pipelines store these paths, so they never move.

For the same reason `artifact`, `evaluation`, `kubeflow_task` and `window` are here, each with the
one name that pipelines or users' modules know it by.
"""
