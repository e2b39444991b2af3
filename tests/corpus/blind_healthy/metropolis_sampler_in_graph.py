"""Run Metropolis chains inside one tf.function for a fixed time budget."""

import tensorflow as tf

tf.random.set_seed(7)


def log_density(x):
    return -0.5 * tf.reduce_sum(((x - 2.0) / 0.5) ** 2, axis=1, keepdims=True)


@tf.function
def sample(state, seconds):
    deadline = tf.timestamp() + seconds
    steps = tf.constant(0)
    while tf.timestamp() < deadline:
        proposal = state + tf.random.normal(state.shape, stddev=0.3)
        threshold = tf.math.log(tf.random.uniform((state.shape[0], 1)))
        state = tf.where(threshold < log_density(proposal) - log_density(state), proposal, state)
        steps += 1
    return state, steps


print("sampling", flush=True)
draws, steps = sample(tf.zeros((2000, 8)), 12.0)
mean, deviation = float(tf.reduce_mean(draws)), float(tf.math.reduce_std(draws))
print(f"{int(steps)} steps: mean {mean:.3f}, standard deviation {deviation:.3f}")
assert abs(mean - 2) < 0.1 and abs(deviation - 0.5) < 0.1
