"""The `module_path` that pipelines give to Evaluator, and that users' modules import from."""

from tfx_dataview.metrics.predictions import custom_extractors

__all__ = ["custom_extractors"]
