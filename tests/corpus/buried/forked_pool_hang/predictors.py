"""Two ways to predict a breeding value: a kinship model and a small network."""

import abc

import numpy as np
import tensorflow as tf


class Predictor(abc.ABC):
    def fit(self, features, yields):
        self.mean = float(np.mean(yields))
        self._fit(tf.constant(features), tf.constant(yields[:, None] - self.mean))
        return self

    def predict(self, features):
        return self._predict(tf.constant(features)).numpy().ravel() + self.mean

    @abc.abstractmethod
    def _fit(self, features, deviations):
        """Learn from yields whose mean is zero."""

    @abc.abstractmethod
    def _predict(self, features):
        """Return a column of deviations from the mean."""


def kinship(left, right):
    return tf.matmul(left, right, transpose_b=True) / left.shape[1]


class GBLUP(Predictor):
    def __init__(self, heritability):
        self.shrinkage = (1 - heritability) / heritability

    def _fit(self, features, deviations):
        self.reference = features
        related = kinship(features, features)
        related /= tf.reduce_mean(tf.linalg.diag_part(related))
        factor = tf.linalg.cholesky(related + self.shrinkage * tf.eye(features.shape[0]))
        self.solution = tf.linalg.cholesky_solve(factor, deviations) / tf.reduce_mean(tf.square(features))

    def _predict(self, features):
        return kinship(features, self.reference) @ self.solution


class MarkerNetwork(tf.Module, Predictor):
    def __init__(self, inputs, hidden, steps, rate, penalty, seed):
        super().__init__()
        rng = np.random.default_rng(seed)
        self.w_in = tf.Variable(rng.normal(0, 0.01, (inputs, hidden)), dtype=tf.float32)
        self.b_in = tf.Variable(tf.zeros(hidden))
        self.w_out = tf.Variable(rng.normal(0, 0.1, (hidden, 1)), dtype=tf.float32)
        self.steps = steps
        self.rate = rate
        self.penalty = penalty
        self.curve = []

    def _predict(self, features):
        return tf.tanh(features @ self.w_in + self.b_in) @ self.w_out

    def objective(self, features, deviations):
        error = tf.reduce_mean(tf.square(self._predict(features) - deviations))
        return error + self.penalty * tf.nn.l2_loss(self.w_in)

    def _fit(self, features, deviations):
        for _ in range(self.steps):
            with tf.GradientTape() as tape:
                loss = self.objective(features, deviations)
            variables = [self.w_in, self.b_in, self.w_out]
            for variable, gradient in zip(variables, tape.gradient(loss, variables)):
                variable.assign_sub(self.rate * gradient)
            self.curve.append(float(loss))

    def marker_effects(self):
        return (self.w_in @ self.w_out).numpy().ravel()


def predictive_ability(observed, predicted):
    return float(np.corrcoef(observed, predicted)[0, 1])


def selection_gain(observed, predicted, share=0.2):
    """How much better than average the lines that we would keep really are."""
    kept = np.argsort(-predicted)[: max(1, int(share * len(predicted)))]
    return float(observed[kept].mean() - observed.mean())
