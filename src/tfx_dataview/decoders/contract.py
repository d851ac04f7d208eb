"""What all decoders have in common: their input, and how their graphs word a fault."""

from __future__ import annotations

import tensorflow as tf

RECORDS_SPEC = tf.TensorSpec([None], tf.string)
FAULT = "Fault: "  # Starts a message that our own graphs pass through one of TensorFlow's.


def zero_if(fits: tf.Tensor, fault: str) -> tf.Tensor:
    """Return an int32 0, or fail with `fault` unless all fits.

    An Assert would run even where the output that needs it is projected away.
    """
    return tf.strings.to_number(tf.where(tf.reduce_all(fits), "0", FAULT + fault), tf.int32)
