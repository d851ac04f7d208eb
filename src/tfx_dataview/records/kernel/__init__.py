"""Kept for the Dockerfiles that earlier releases of `init` wrote. See tfx_dataview.kernel."""
