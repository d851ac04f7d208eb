"""Compiles the pipeline to pipeline.yaml, for Kubeflow Pipelines v2."""

import argparse
import sys

import tfx_dataview as dv
from pipeline import DATA, HERE, create_pipeline

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", default="tfx-dataview", help="built from the Dockerfile")
    parser.add_argument("--data", default=DATA, help="the folder of the records")
    parser.add_argument(
        "--output", default=str(HERE / "output" / "kubeflow"), help="for artifacts and models"
    )
    args = parser.parse_args()

    # No cache: Kubeflow's does not look at the files, so it would miss new data.
    pipeline = create_pipeline(args.output, args.data, enable_cache=False)
    dv.compile_for_kubeflow(pipeline, args.image, HERE / "pipeline.yaml")
    print(f"Wrote {HERE / 'pipeline.yaml'}")
    for flag, place in [("--data", args.data), ("--output", args.output)]:
        if "://" not in place:
            print(f"A cluster cannot reach {place}; give {flag} a gs:// URL.", file=sys.stderr)
