"""Which day's clock an estimate is given on."""

from ticl.estimation.day import Day
from ticl.estimation.head import Head
from ticl.estimation.head_file import Estimator
from ticl.images.photo import Photo
from ticl.sun import Target
from ticl.workflow.options import RunOptions


def day_for(photo: Photo | None, model: Estimator, options: RunOptions) -> Day | None:
    """The date and place that an edit would use. None if the model's answers are clock times already."""
    if isinstance(model, Head) and model.reads_the_sun:
        return Day.of(lambda hours: options.light_for(Target(hours), photo))
    options.refuse(options.changed(), "with a head that was trained on clock times")
    return None
