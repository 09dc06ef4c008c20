"""One function for each figure, in a file named after the probe whose result it draws.

Each takes ``title=``, ``legend=``, ``caption=`` and ``ax=``, and returns a Matplotlib figure.
"""

from nnprobe.plot.ablation import ablation as ablation
from nnprobe.plot.agreement import agreement as agreement
from nnprobe.plot.agreement import suspects as suspects
from nnprobe.plot.alignment import alignment as alignment
from nnprobe.plot.barrier import barrier as barrier
from nnprobe.plot.boundary import boundary as boundary
from nnprobe.plot.cka import cka as cka
from nnprobe.plot.compare import compare as compare
from nnprobe.plot.confusion import confusion as confusion
from nnprobe.plot.consensus import consensus as consensus
from nnprobe.plot.consensus import partners as partners
from nnprobe.plot.curves import curves as curves
from nnprobe.plot.diagram import diagram as diagram
from nnprobe.plot.drawing.headings import caption as caption
from nnprobe.plot.drawing.headings import heading as heading
from nnprobe.plot.drawing.style import styled as styled
from nnprobe.plot.drawing.style import subplots as subplots
from nnprobe.plot.exemplars import exemplars as exemplars
from nnprobe.plot.exemplars import mistakes as mistakes
from nnprobe.plot.feature_maps import feature_maps as feature_maps
from nnprobe.plot.noise import noise as noise
from nnprobe.plot.readout import readout as readout
from nnprobe.plot.recurrence import recurrence as recurrence
from nnprobe.plot.replay import Animation as Animation
from nnprobe.plot.replay import animation as animation
from nnprobe.plot.residuals import residuals as residuals
from nnprobe.plot.responses import responses as responses
from nnprobe.plot.samples import samples as samples
from nnprobe.plot.scores import accuracy as accuracy
from nnprobe.plot.templates import templates as templates
from nnprobe.plot.trace import trace as trace
from nnprobe.plot.variance import variance as variance
from nnprobe.plot.weighted_sum import weighted_sum as weighted_sum
