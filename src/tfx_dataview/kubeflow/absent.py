"""How a Kubeflow task, which must give one artifact for each output, says that it has none."""

# A custom property. The next task's command leaves out an input that has it.
ABSENT = "dataview_absent"
