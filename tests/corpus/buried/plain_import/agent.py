"""Double Q-learning with a duelling network."""

import numpy as np
import tensorflow as tf


class DuellingNetwork(tf.keras.Model):
    def __init__(self, n_actions, hidden):
        super().__init__()
        self.trunk = tf.keras.layers.Dense(hidden, activation="relu")
        self.value = tf.keras.layers.Dense(1)
        self.advantage = tf.keras.layers.Dense(n_actions)

    def call(self, states):
        features = self.trunk(states)
        advantage = self.advantage(features)
        return self.value(features) + advantage - tf.reduce_mean(advantage, axis=1, keepdims=True)


class LinearSchedule:
    def __init__(self, first, last, steps):
        self.first = first
        self.last = last
        self.steps = steps

    def __call__(self, step):
        return self.first + min(step / self.steps, 1.0) * (self.last - self.first)


class Agent:
    def __init__(self, n_states, n_actions, config):
        self.n_actions = n_actions
        self.discount = config.discount
        self.tau = config.tau
        self.rng = np.random.RandomState(config.seed)
        self.online = DuellingNetwork(n_actions, config.hidden)
        self.target = DuellingNetwork(n_actions, config.hidden)
        for network in (self.online, self.target):
            network(tf.zeros((1, n_states)))
        self.target.set_weights(self.online.get_weights())
        self.optimizer = tf.keras.optimizers.Adam(config.learning_rate)
        self.huber = tf.keras.losses.Huber()

    @tf.function
    def greedy(self, states):
        return tf.argmax(self.online(states), axis=1)

    def act(self, state, epsilon=0.0):
        if self.rng.rand() < epsilon:
            return int(self.rng.randint(self.n_actions))
        return int(self.greedy(state[np.newaxis])[0])

    def act_softly(self, state, temperature):
        logits = self.online(state[np.newaxis]) / temperature
        return int(tf.random.categorical(logits, 1)[0, 0])

    @tf.function
    def learn(self, batch):
        future = tf.gather(self.target(batch.next_state), self.greedy(batch.next_state), batch_dims=1)
        wanted = batch.reward + self.discount * (1.0 - batch.done) * future
        chosen = tf.one_hot(tf.cast(batch.action, tf.int32), self.n_actions)
        with tf.GradientTape() as tape:
            estimate = tf.reduce_sum(self.online(batch.state) * chosen, axis=1)
            loss = self.huber(wanted[:, None], estimate[:, None])
        self.optimizer.minimize(loss, self.online.trainable_variables, tape=tape)
        for slow, fast in zip(self.target.variables, self.online.variables):
            slow.assign_add(self.tau * (fast - slow))
        return loss

    def save(self, prefix):
        return tf.train.Checkpoint(online=self.online).write(prefix)

    def restore(self, prefix):
        tf.train.Checkpoint(online=self.online).read(prefix).assert_consumed()
        self.target.set_weights(self.online.get_weights())


def seed_everything(seed):
    np.random.seed(seed)
    tf.random.set_seed(seed)
