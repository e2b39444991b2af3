"""Forecast tomorrow's river flow from the past week."""

import argparse
import collections
import tempfile

import forecaster
import gauges
import tensorflow as tf


def build_parser():
    parser = argparse.ArgumentParser(description=__doc__)
    data = parser.add_argument_group("data")
    data.add_argument("--gauge", default="upper_weir.csv")
    data.add_argument("--lookback", type=int, default=7)
    data.add_argument("--validation_days", type=int, default=70)
    model = parser.add_argument_group("model")
    model.add_argument("--model", choices=sorted(forecaster.REGISTRY), default="tcn")
    model.add_argument("--units", type=int, default=12)
    training = parser.add_argument_group("training")
    training.add_argument("--steps", type=int, default=150)
    training.add_argument("--batch_size", type=int, default=16)
    training.add_argument("--lr", type=float, default=0.01)
    training.add_argument("--peak_emphasis", type=float, default=0.5)
    training.add_argument("--eval_every", type=int, default=50)
    training.add_argument("--seed", type=int, default=3)
    return parser


class Smoother(object):
    """The mean of the latest few values."""

    def __init__(self, size=20):
        self.values = collections.deque(maxlen=size)

    def add(self, value):
        self.values.append(float(value))

    @property
    def mean(self):
        return sum(self.values) / len(self.values)


def format_scores(scores):
    return "  ".join("{} {:.3f}".format(name, value) for name, value in scores.items())


def make_step(model, optimizer, emphasis):
    @tf.function
    def step(history, target):
        with tf.GradientTape() as tape:
            loss = forecaster.peak_weighted_error(target, model(history), emphasis)
        grads = tape.gradient(loss, model.trainable_weights)
        optimizer.apply_gradients(zip(grads, model.trainable_weights))
        return loss

    return step


def train(flags, catchment, validation, directory):
    model = forecaster.REGISTRY[flags.model](flags.units)
    model(tf.zeros([1, flags.lookback, gauges.N_INPUTS]))
    schedule = tf.keras.optimizers.schedules.PolynomialDecay(flags.lr, flags.steps, flags.lr / 20)
    optimizer = tf.keras.optimizers.Adam(schedule)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(model=model), directory, max_to_keep=1)
    step = make_step(model, optimizer, flags.peak_emphasis)
    stream = gauges.make_dataset(catchment.train_windows, flags.batch_size, training=True, seed=flags.seed)

    recent = Smoother()
    done = 0
    for history, target in stream.take(flags.steps):
        recent.add(step(history, target))
        done += 1
        if done % flags.eval_every == 0:
            scores = forecaster.skill(model, validation, catchment.scaler)
            print("step {:4d}  loss {:.4f}  {}".format(done, recent.mean, format_scores(scores)))
            manager.save(checkpoint_number=done)

    # Runs are only comparable if each has followed the whole schedule.
    assert done == flags.steps, "training ended after {} of {} steps".format(done, flags.steps)
    return model


def flood_days(model, validation, scaler, level):
    count = 0
    for history, _ in validation:
        count += int((scaler.flow(model(history).numpy()) > level).sum())
    return count


def main():
    flags = build_parser().parse_args()
    tf.random.set_seed(flags.seed)
    catchment = gauges.Catchment(flags.gauge, flags.lookback, flags.validation_days)
    print(catchment)

    validation = gauges.make_dataset(catchment.validation_windows, 64, training=False)
    baseline = forecaster.skill(forecaster.persistence, validation, catchment.scaler)
    print("persistence:", format_scores(baseline))

    with tempfile.TemporaryDirectory() as directory:
        model = train(flags, catchment, validation, directory)

    final = forecaster.skill(model, validation, catchment.scaler)
    print("{}:".format(flags.model), format_scores(final))
    print("gain in NSE over persistence: {:+.3f}".format(final["NSE"] - baseline["NSE"]))


if __name__ == "__main__":
    main()
