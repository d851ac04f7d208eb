"""Checks that two worker processes transform as this process does: `beam|dask FOLDER`.

Run it in a new network namespace.
"""

import sys
from pathlib import Path

import pytest

from clusters import runner_arguments, start_loopback


def main(cluster, folder):
    import tensorflow_transform as tft

    from random_preprocessing import SCHEMA, rows
    from transforms import EVERYTHING, assert_same, span, transform

    def function(inputs):
        numbers = tft.compute_and_apply_vocabulary(inputs["ragged_words"])
        return {"numbers": tft.scale_to_z_score(numbers), "real": tft.bucketize(inputs["real"], 3)}

    spans = [span(folder / str(n), train=rows(n, 40), eval=rows(9, 3)) for n in range(2)]
    here = transform(folder / "here", function, spans, SCHEMA, outputs=EVERYTHING)
    with runner_arguments(cluster, folder) as argv:
        argv += ["--sdk_container_image=unused"]
        there = transform(folder / "there", function, spans, SCHEMA, outputs=EVERYTHING, argv=argv)
        if cluster == "dask":
            with pytest.raises(ValueError, match=r"force_tf_compat_v1.*another runner"):
                transform(folder / "no", function, spans, SCHEMA, argv=argv, force_tf_compat_v1=1)
    assert there.left_to_tft is None
    assert_same(there, here)
    assert len(list(there.folder.rglob("part-*.npz"))) == 2


if __name__ == "__main__":
    start_loopback()
    main(sys.argv[1], Path(sys.argv[2]))
