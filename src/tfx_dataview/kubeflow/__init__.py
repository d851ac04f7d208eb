"""What runs in a Kubeflow pod. `orchestration` compiles the pipeline."""
