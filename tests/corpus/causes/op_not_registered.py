"""A graph with an operation of TensorFlow Text, which is not imported."""

import tensorflow as tf

graph = tf.compat.v1.GraphDef()
graph.node.add(name="fold", op="CaseFoldUTF8")
with tf.Graph().as_default():
    tf.import_graph_def(graph)
