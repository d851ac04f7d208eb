"""Records as tf.data and as a TFXIO."""
