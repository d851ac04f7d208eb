"""Run a pipeline on Airflow or on Kubeflow."""
