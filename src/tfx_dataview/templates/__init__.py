"""Projects for the local, Airflow and Kubeflow orchestrators."""
