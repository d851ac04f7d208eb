"""The DataView artifact type."""

from tfx.types import Artifact


class DataView(Artifact):
    """A saved decoder, which tfx-bsl's `load_decoder` opens, with a manifest beside it."""

    # Kubeflow imports the class by this name, and refuses the stock type's, which has no dot.
    TYPE_NAME = "tfx_dataview.DataView"
