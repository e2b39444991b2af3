"""Tell earthquakes from quarry blasts and rockfalls."""

import argparse
import json
import logging
import os
import tempfile
import time

import numpy as np
import tensorflow as tf
from network import Confusion, SourceClassifier
from waveforms import SOURCES, WaveformLoader, flip_polarity, hold_out_station, read_catalogue, source_counts

log = logging.getLogger("seismic")


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalogue", default="catalogue.csv")
    parser.add_argument("--station", default="KESW", help="the station kept for validation")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=24)
    parser.add_argument("--learning-rate", type=float, default=5e-3)
    parser.add_argument("--noise", type=float, default=0.05)
    parser.add_argument("--readers", type=int, default=8)
    parser.add_argument("--cores", type=int, default=2, help="our share of the group's server")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--output", help="where to keep checkpoints; default: a temporary folder")
    return parser.parse_args()


def set_up(args):
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    tf.config.threading.set_inter_op_parallelism_threads(args.cores)
    tf.config.threading.set_intra_op_parallelism_threads(args.cores)
    np.random.seed(args.seed)
    tf.random.set_seed(args.seed)


class Trainer:
    def __init__(self, model, learning_rate, folder):
        self.model = model
        self.optimizer = tf.keras.optimizers.Adam(learning_rate)
        self.criterion = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        self.mean_loss = tf.keras.metrics.Mean()
        state = tf.train.Checkpoint(model=model, optimizer=self.optimizer)
        self.manager = tf.train.CheckpointManager(state, folder, max_to_keep=2)
        self.best = -1.0

    @tf.function
    def step(self, traces, labels):
        with tf.GradientTape() as tape:
            loss = self.criterion(labels, self.model(traces, training=True))
        gradients = tape.gradient(loss, self.model.trainable_variables)
        gradients, _ = tf.clip_by_global_norm(gradients, 5.0)
        self.optimizer.apply_gradients(zip(gradients, self.model.trainable_variables))
        self.mean_loss.update_state(loss)

    def run_epoch(self, dataset):
        self.mean_loss.reset_states()
        for traces, labels in dataset:
            self.step(traces, labels)
        return float(self.mean_loss.result())

    def evaluate(self, dataset):
        confusion = Confusion(SOURCES)
        for traces, labels in dataset:
            confusion.add(labels.numpy(), np.argmax(self.model(traces), axis=-1))
        return confusion

    def keep_if_best(self, score):
        if score > self.best:
            self.best = score
            self.manager.save()


def write_history(history, folder):
    with open(os.path.join(folder, "history.json"), "w") as handle:
        json.dump(history, handle, indent=2)


def experiment(args, folder):
    events = read_catalogue(args.catalogue)
    train_events, held_events = hold_out_station(events, args.station)
    log.info("training on %s", source_counts(train_events))
    log.info("validating on %s", source_counts(held_events))

    train_loader = WaveformLoader(train_events, args.noise, args.readers)
    held_loader = WaveformLoader(held_events, args.noise, args.readers)
    train_data = train_loader.batches(args.batch_size, seed=args.seed).map(flip_polarity)
    held_data = held_loader.batches(args.batch_size)

    trainer = Trainer(SourceClassifier(len(SOURCES)), args.learning_rate, folder)
    history = []
    for epoch in range(1, args.epochs + 1):
        started = time.time()
        loss = trainer.run_epoch(train_data)
        accuracy = float(trainer.evaluate(held_data).accuracy())
        trainer.keep_if_best(accuracy)
        history.append({"epoch": epoch, "loss": loss, "accuracy": accuracy})
        log.info("epoch %d: loss %.4f, accuracy %.2f (%.1f s)", epoch, loss, accuracy, time.time() - started)

    write_history(history, folder)
    return trainer.evaluate(held_data)


def main():
    args = parse_args()
    set_up(args)
    if args.output:
        os.makedirs(args.output, exist_ok=True)
        confusion = experiment(args, args.output)
    else:
        with tempfile.TemporaryDirectory() as folder:
            confusion = experiment(args, folder)
    print(confusion)
    for name, recall in confusion.recall().items():
        print(f"recall of {name}: {recall:.2f}")


if __name__ == "__main__":
    main()
