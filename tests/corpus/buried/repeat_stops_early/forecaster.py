"""Flow forecasters, and the skill scores that hydrologists use."""

import numpy as np
import tensorflow as tf
from gauges import FLOW

REGISTRY = {}


def register(name):
    def decorate(cls):
        REGISTRY[name] = cls
        return cls

    return decorate


@register("tcn")
class CausalConvolutions(tf.keras.Model):
    """Predicts the change from the last observed flow."""

    def __init__(self, units):
        super(CausalConvolutions, self).__init__()
        self.stack = [
            tf.keras.layers.Conv1D(units, 2, padding="causal", dilation_rate=rate, activation="tanh") for rate in (1, 2)
        ]
        self.change = tf.keras.layers.Dense(1, kernel_initializer="zeros")

    def call(self, history):
        hidden = history
        for layer in self.stack:
            hidden = layer(hidden)
        return persistence(history) + self.change(hidden[:, -1])


@register("lstm")
class Recurrent(tf.keras.Model):
    def __init__(self, units):
        super(Recurrent, self).__init__()
        self.memory = tf.keras.layers.LSTM(units)
        self.readout = tf.keras.layers.Dense(1)

    def call(self, history):
        return self.readout(self.memory(history))


def persistence(history):
    return history[:, -1, FLOW : FLOW + 1]


def peak_weighted_error(observed, predicted, emphasis):
    weights = 1.0 + emphasis * tf.nn.relu(observed)
    return tf.reduce_mean(weights * tf.square(observed - predicted))


def pinball(observed, predicted, quantile):
    error = observed - predicted
    return tf.reduce_mean(tf.maximum(quantile * error, (quantile - 1.0) * error))


def nash_sutcliffe(observed, predicted):
    return 1.0 - np.sum((observed - predicted) ** 2) / np.sum((observed - observed.mean()) ** 2)


def kling_gupta(observed, predicted):
    correlation = np.corrcoef(observed, predicted)[0, 1]
    spread = predicted.std() / observed.std()
    bias = predicted.mean() / observed.mean()
    return 1.0 - np.sqrt((correlation - 1) ** 2 + (spread - 1) ** 2 + (bias - 1) ** 2)


def percent_bias(observed, predicted):
    return 100.0 * np.sum(predicted - observed) / np.sum(observed)


def flow_duration_curve(flows, exceeded=(5, 50, 95)):
    """The flows that are exceeded on the given percentages of days."""
    return {"Q{}".format(percent): np.percentile(flows, 100 - percent) for percent in exceeded}


def skill(forecast, dataset, scaler):
    observed, predicted = [], []
    for history, target in dataset:
        observed.append(target.numpy().ravel())
        predicted.append(forecast(history).numpy().ravel())
    observed = scaler.flow(np.concatenate(observed))
    predicted = scaler.flow(np.concatenate(predicted))
    return {
        "NSE": nash_sutcliffe(observed, predicted),
        "KGE": kling_gupta(observed, predicted),
        "PBIAS": percent_bias(observed, predicted),
    }
