"""How many nodes share a study's blocks, and what each needs."""

from dataclasses import dataclass

from fairconn.models.design import draw_splits, relate
from fairconn.models.fairness.auditing import compare_participants, divide_retraining
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.size import MOST_BLOCKS
from fairconn.study import resources
from fairconn.study.group.plan import GroupPlan
from fairconn.study.group.store import list_fit_tasks
from fairconn.study.group.work import Work

# Each job opens the study anew. A few for each CPU keep all busy to the end, and show the progress.
_JOBS_PER_CPU = 8
_USUAL_GB = 0.5


@dataclass(frozen=True)
class Jobs:
    """The sizes of a workflow.

    Attributes
    ----------
    fit, retrain : int
        How many nodes share the fits, and how many the retraining.
    cpus : int
        The CPUs that read the connectomes and form their Gram matrix.
    reserved_cpus : int
        The CPUs that those two nodes ask the plugin for.
    memory_gb : float
        The memory that each fitting node asks the plugin for.
    n_blocks : int
        The blocks of fits that the nodes share, each of a second or so.
    """

    fit: int
    retrain: int
    cpus: int
    reserved_cpus: int
    memory_gb: float = _USUAL_GB
    n_blocks: int = 0


def size_jobs(plan: GroupPlan, work: Work) -> Jobs:
    """Size the workflow of a planned job, for this machine or for a cluster."""
    settings = plan.settings
    cpus = resources.cpus(settings.execution)
    if not (work.fit or work.retrain):
        return Jobs(fit=0, retrain=0, cpus=cpus, reserved_cpus=cpus)

    cohort = plan.cohort
    size = plan.size
    n_splits = len(draw_splits(cohort, relate(cohort), settings.prediction))
    n_fits = len(list_fit_tasks(cohort, plan.edges, settings, n_splits))
    blocks = divide_retraining(size, get_solver(settings.prediction.model), n_splits, settings.audit)
    n_retrainings = len(blocks) * len(compare_participants(cohort, settings.audit))
    most = MOST_BLOCKS if settings.execution.use_plugin else _JOBS_PER_CPU * cpus
    # The shared arrays count once, spread over the workers that could run at a time.
    memory_gb = size.worker_gb + size.shared_gb / cpus
    return Jobs(
        fit=min(n_fits, most),
        retrain=min(n_retrainings, most),
        cpus=cpus,
        reserved_cpus=cpus,
        memory_gb=memory_gb,
        n_blocks=n_fits if work.fit else n_retrainings,
    )
