"""Learn to walk down a corridor with REINFORCE."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(10)
LENGTH, HORIZON = 6, 20
policy = tf.keras.Sequential([tf.keras.Input((LENGTH,)), tf.keras.layers.Dense(2)])
optimizer = tf.keras.optimizers.Adam(0.05)
one_hot = np.eye(LENGTH, dtype="float32")


def play():
    go_right = tf.nn.softmax(policy(one_hot)).numpy()[:, 1]
    position, states, actions = 0, [], []
    while position < LENGTH and len(states) < HORIZON:
        action = int(np.random.rand() < go_right[position])
        states.append(position)
        actions.append(action)
        position = max(0, position + 2 * action - 1)
    return one_hot[states], actions, 10.0 * (position == LENGTH) - 0.5 * len(states)


baseline, returns = 0.0, []
for episode in range(250):
    states, actions, reward = play()
    with tf.GradientTape() as tape:
        surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(actions, policy(states))
        loss = tf.reduce_sum(surprise) * (reward - baseline)
    optimizer.apply_gradients(zip(tape.gradient(loss, policy.trainable_variables), policy.trainable_variables))
    baseline += 0.1 * (reward - baseline)
    returns.append(reward)
    if episode % 25 == 0:
        print(f"episode {episode}: loss={loss:.3f} return={reward:.1f}")

print(f"mean return {np.mean(returns[-30:]):.2f} (best possible 7)")
assert np.mean(returns[-30:]) > 6
