"""The path by which pipelines know the strategy of `training_window`."""

from tfx_dataview.resolvers.window import PassedSpansStrategy

__all__ = ["PassedSpansStrategy"]
