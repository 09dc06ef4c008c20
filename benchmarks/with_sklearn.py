"""scikit-learn's ``MLPClassifier``, one network after another, in float32."""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from workloads import Outcome, Workload

import nnprobe as nnp


def loop(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    warnings.simplefilter("ignore", ConvergenceWarning)
    x, test_x = (s.x.reshape(len(s.x), -1) / np.float32(255) for s in (data.train, data.test))
    (learning_rate,) = workload.learning_rates
    settings = {"alpha": 0, "batch_size": workload.batch, "learning_rate_init": learning_rate}
    seconds, losses = 0.0, []
    for width in workload.widths:
        for seed in seeds:
            net = MLPClassifier([width], max_iter=workload.epochs, random_state=seed, **settings)
            began = time.perf_counter()
            net.fit(x, data.train.y)
            seconds += time.perf_counter() - began
            losses.append(log_loss(data.test.y, net.predict_proba(test_x)))
    return Outcome(seconds, float(np.mean(losses)))
