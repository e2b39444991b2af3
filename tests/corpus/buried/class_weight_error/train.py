"""Learn which team a ticket goes to, and how urgent it is.

Settings can be changed on the command line: python train.py epochs=20 tower='"gru"'
"""

import json
import logging
import os
import shutil
import sys
import tempfile

import numpy as np
import router
import tensorflow as tf
import tickets

DEFAULTS = {
    "export": "tickets.json",
    "validation_percent": 20,
    "length": 14,
    "tower": "cnn",
    "embedding": 12,
    "kernels": [2, 3],
    "filters": 12,
    "hidden": 24,
    "dropout": 0.1,
    "rate": 0.01,
    "epochs": 6,
    "batch": 16,
    "balance_power": 0.5,
    "task_weights": {"team": 1.0, "urgency": 0.7},
    "confidence": 0.8,
    "seed": 5,
}

logger = logging.getLogger("triage")


def read_settings(arguments):
    settings = dict(DEFAULTS)
    for argument in arguments:
        key, _, value = argument.partition("=")
        if key not in settings:
            raise SystemExit("unknown setting: " + key)
        settings[key] = json.loads(value)
    return settings


class Experiment:
    def __init__(self, settings, folder):
        self.settings = settings
        self.folder = folder
        records = tickets.read_tickets(settings["export"])
        self.train, self.validation = tickets.stable_split(records, settings["validation_percent"])
        self.encoder = tickets.TicketEncoder(self.train, settings["length"])
        self.model = router.build_router(self.encoder, settings)
        logger.info("%d tickets to train on, %d to validate on", len(self.train), len(self.validation))
        logger.info("%d words, %d parameters", len(self.encoder.vocabulary), self.model.count_params())

    def compile(self):
        self.model.compile(
            optimizer=tf.keras.optimizers.Adam(self.settings["rate"]),
            loss=dict.fromkeys(tickets.TASKS, "sparse_categorical_crossentropy"),
            loss_weights=self.settings["task_weights"],
            metrics=["accuracy"],
        )

    def callbacks(self):
        return [
            router.MacroF1(self.encoder.inputs(self.validation), self.encoder.targets(self.validation)),
            router.OneLineProgress(logger),
            tf.keras.callbacks.CSVLogger(os.path.join(self.folder, "epochs.csv")),
            tf.keras.callbacks.TerminateOnNaN(),
        ]

    def fit_options(self, targets):
        options = {"epochs": self.settings["epochs"], "batch_size": self.settings["batch"], "verbose": 0}
        power = self.settings["balance_power"]
        if power:
            options["class_weight"] = {task: tickets.balance(labels, power) for task, labels in targets.items()}
        return options

    def fit(self):
        inputs = self.encoder.inputs(self.train)
        targets = self.encoder.targets(self.train)
        return self.model.fit(inputs, targets, callbacks=self.callbacks(), **self.fit_options(targets))

    def report(self):
        targets = self.encoder.targets(self.validation)
        predictions = router.predict_by_task(self.model, self.encoder.inputs(self.validation))
        summary = {}
        for task, probabilities in predictions.items():
            summary[task] = {
                "macro_f1": round(router.macro_f1(targets[task], probabilities.argmax(axis=1)), 3),
                "coverage": round(router.coverage_at(probabilities, self.settings["confidence"]), 3),
            }
        return summary

    def mistakes(self, task):
        guesses = router.predict_by_task(self.model, self.encoder.inputs(self.validation))[task].argmax(axis=1)
        for record, guess in zip(self.validation, guesses):
            if self.encoder.classes[task][guess] != record[task]:
                yield record

    def export(self):
        self.model.save_weights(os.path.join(self.folder, "router"))
        with open(os.path.join(self.folder, "vocabulary.txt"), "w") as target:
            target.write("\n".join(self.encoder.vocabulary.words))


def main():
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="[%(name)s] %(message)s")
    settings = read_settings(sys.argv[1:])
    np.random.seed(settings["seed"])
    tf.random.set_seed(settings["seed"])
    folder = tempfile.mkdtemp(prefix="triage-")
    try:
        experiment = Experiment(settings, folder)
        experiment.compile()
        experiment.fit()
        experiment.export()
        print(json.dumps(experiment.report(), indent=2))
    finally:
        shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
