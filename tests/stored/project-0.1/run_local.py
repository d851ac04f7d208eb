"""Runs the pipeline in this process. A step whose data and modules are unchanged is skipped."""

from tfx import v1 as tfx

from pipeline import HERE, create_pipeline

OUTPUT = HERE / "output" / "local"

if __name__ == "__main__":
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(
        str(OUTPUT / "metadata.sqlite")
    )
    pipeline = create_pipeline(str(OUTPUT), metadata_connection_config=store, enable_cache=True)
    tfx.orchestration.LocalDagRunner().run(pipeline)
    print(f"The pushed models are in {OUTPUT / 'serving'}")
