import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
w = tf.Variable(1.0)
x = tf.placeholder(tf.float32, [])
loss = (w * x) ** 2
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
record = tf.data.make_one_shot_iterator(tf.data.Dataset.range(30)).get_next()
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for _ in range(30):
        value = s.run(record)
        if value > 100:  # a filter that drops every record
            s.run([loss, train], {x: value})
