"""A configuration's results, from its members."""

from nnprobe.planning.configuration import Configuration
from nnprobe.results import holdout, scoring
from nnprobe.results.members import MemberArrays
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.trees import take_rows


def stack_of(configuration: Configuration, members: MemberArrays) -> Stack:
    """The members, trained or not, with all that it takes to use them."""
    data, scalings = configuration.data.value, configuration.scaling.value
    model, dataset = configuration.model.value, data.dataset
    prototype = Network(
        model.module,
        take_rows(members.params, 0),
        dataset.input_shape,
        **scalings.task.network_fields(),
        scaling=scalings.inputs,
        state=take_rows(members.state, 0),
        features=dataset.features,
        encoding=data.encoding,
        input_spread=scalings.input_spread,
        input_mean=scalings.input_mean,
        held_out=holdout.held_out(dataset, configuration.validation),
        learned=data.learned,
        loss=configuration.loss.value,
        adapter=model,
    )
    return Stack(
        configuration.coordinates,
        prototype,
        members,
        configuration.settings,
        data.validation_indices,
        data.test_set,
        configuration.code,
        scoring.guessing(scalings.task, data.splits),
    )
