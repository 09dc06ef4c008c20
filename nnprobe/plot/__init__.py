"""One function for each figure, in a file named after the probe whose result it draws.

Each returns a Matplotlib figure, and takes these options:

    title: Replaces the title. ``""`` leaves it out.
    legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
    caption: False leaves out the caption, and a text replaces it.
    ax: Axes to draw in, which keep their style.
"""

from nnprobe.plot.deeper.attribution import attribution as attribution
from nnprobe.plot.deeper.dictionary import dictionary as dictionary
from nnprobe.plot.deeper.landscape import landscape as landscape
from nnprobe.plot.deeper.linear_probe import linear_probe as linear_probe
from nnprobe.plot.deeper.sharpness import sharpness as sharpness
from nnprobe.plot.drawing.headings import caption as caption
from nnprobe.plot.drawing.headings import heading as heading
from nnprobe.plot.drawing.style import styled as styled
from nnprobe.plot.drawing.style import subplots as subplots
from nnprobe.plot.network.ablation import ablation as ablation
from nnprobe.plot.network.boundary import boundary as boundary
from nnprobe.plot.network.confusion import confusion as confusion
from nnprobe.plot.network.diagram import diagram as diagram
from nnprobe.plot.network.exemplars import exemplars as exemplars
from nnprobe.plot.network.exemplars import mistakes as mistakes
from nnprobe.plot.network.feature_maps import feature_maps as feature_maps
from nnprobe.plot.network.readout import readout as readout
from nnprobe.plot.network.replay import Animation as Animation
from nnprobe.plot.network.replay import animation as animation
from nnprobe.plot.network.residuals import residuals as residuals
from nnprobe.plot.network.responses import responses as responses
from nnprobe.plot.network.samples import samples as samples
from nnprobe.plot.network.templates import templates as templates
from nnprobe.plot.network.trace import trace as trace
from nnprobe.plot.network.weighted_sum import weighted_sum as weighted_sum
from nnprobe.plot.seeds.agreement import agreement as agreement
from nnprobe.plot.seeds.agreement import suspects as suspects
from nnprobe.plot.seeds.alignment import alignment as alignment
from nnprobe.plot.seeds.barrier import barrier as barrier
from nnprobe.plot.seeds.cka import cka as cka
from nnprobe.plot.seeds.compare import compare as compare
from nnprobe.plot.seeds.consensus import consensus as consensus
from nnprobe.plot.seeds.consensus import partners as partners
from nnprobe.plot.seeds.curves import curves as curves
from nnprobe.plot.seeds.noise import noise as noise
from nnprobe.plot.seeds.recurrence import recurrence as recurrence
from nnprobe.plot.seeds.scores import accuracy as accuracy
from nnprobe.plot.seeds.variance import variance as variance
from nnprobe.plot.sequences.attention import attention as attention
from nnprobe.plot.sequences.head_scores import head_scores as head_scores
from nnprobe.plot.sequences.patch import patch as patch
from nnprobe.plot.sequences.tokens import generate as generate
from nnprobe.plot.sequences.tokens import logit_lens as logit_lens
