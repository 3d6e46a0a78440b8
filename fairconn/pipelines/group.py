"""The group level: a few coarse nodes that read one memory-mapped store."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Merge, Node, Workflow
from nipype.interfaces.base import BaseInterface

from fairconn.errors import UsageError
from fairconn.interfaces import group
from fairconn.interfaces.group.plan import DATA_INPUTS
from fairconn.settings.effects import idle_among, refuse_idle
from fairconn.settings.group_level import GroupSettings
from fairconn.study import resources
from fairconn.study.group.handover import Handover
from fairconn.study.group.idle import idle_whatever_the_data
from fairconn.study.group.jobs import Jobs
from fairconn.study.group.work import Work


def init_group_wf(
    input_dir: Path | str | None = None,
    output_dir: Path | str | None = None,
    name: str = "group_wf",
    *,
    jobs: int | None = None,
    **settings: Any,
) -> Workflow:
    """Build the whole group level, from connectomes and phenotypes to the report.

    Building checks the settings, and neither reads nor changes any data. The first node checks the data, so they may
    come from earlier nodes of the same workflow. Stages that OUTPUT already holds are reused, as by the command.

    Parameters
    ----------
    input_dir : path, optional
        INPUT, with ``participants.tsv`` and perhaps other tools' connectomes. It may be connected instead.
    output_dir : path, optional
        OUTPUT, which may hold our participant level. It may be connected instead.
    name : str
        The workflow's name.
    jobs : int, optional
        How many nodes share the fits. By default, one for each CPU. It changes no result.
    **settings
        The study file's keys for the group level, such as ``targets=["age"]``.

    Returns
    -------
    Workflow
        Its `inputnode` has `input_dir` and `output_dir`, and optionally `phenotypes`, `connectomes`, `timeseries` and
        `predictions`, which take the place of those settings. Its `outputnode` has `analysis_dir` and `report_file`.
    """
    checked = GroupSettings.from_values(settings)
    refuse_idle(idle_whatever_the_data(checked))
    refuse_idle(idle_among(checked.execution, ["use_plugin", "reports_only"], "in a workflow that you run yourself"))
    cpus = resources.cpus(checked.execution)
    if jobs is None:
        jobs = cpus
    if jobs < 1:
        raise UsageError(f"`jobs` counts nodes, and must be at least 1; found {jobs!r}.")

    fields = ["input_dir", "output_dir", *DATA_INPUTS]
    inputnode = Node(IdentityInterface(fields, mandatory_inputs=False), "inputnode")
    if input_dir is not None:
        inputnode.inputs.input_dir = str(Path(input_dir).resolve())
    if output_dir is not None:
        inputnode.inputs.output_dir = str(Path(output_dir).resolve())
    plan = Node(group.PlanGroup(settings=checked), "plan")

    # What is needed shows only when the plan runs, so every step that these settings allow gets its node.
    work = Work(
        assess=not checked.predicts,
        predict=True,
        audit=bool(checked.audit.compare),
        fit=checked.predicts and checked.fits_models,
        retrain=checked.audit.retrains,
        prepare=checked.predicts,
    )
    # A node that asked for more CPUs than the lab's plugin has would stop it, so only `nprocs` is asked for.
    sizes = Jobs(fit=jobs, retrain=jobs, cpus=cpus, reserved_cpus=checked.execution.nprocs or 1)
    workflow = _Wiring(Workflow(name), plan, checked, sizes).build(work)
    workflow.connect([(inputnode, plan, [(field, field) for field in fields])])
    return workflow


def init_planned_group_wf(handover: Handover, work: Work, jobs: Jobs, name: str = "group_wf") -> Workflow:
    """Build the same workflow for a job that is already planned, with the nodes that it needs alone."""
    plan = Node(IdentityInterface(list(vars(handover)), **vars(handover)), "inputnode")
    return _Wiring(Workflow(name), plan, handover.settings, jobs).build(work)


@dataclass
class _Wiring:
    """Adds each stage's nodes after `plan`, a node with PlanGroup's outputs."""

    workflow: Workflow
    plan: Node
    settings: GroupSettings
    jobs: Jobs
    publish: Node = field(init=False)

    def build(self, work: Work) -> Workflow:
        # It runs in the process that runs the workflow, where the command already holds the analysis's lock.
        self.publish = Node(group.Publish(), "publish", run_without_submitting=True)
        outputnode = Node(IdentityInterface(["analysis_dir", "report_file"]), "outputnode")
        self.workflow.connect([
            (self.plan, self.publish, [("plan_file", "plan_file")]),
            (self.publish, outputnode, [("analysis_dir", "analysis_dir"), ("report_file", "report_file")]),
        ])  # fmt: skip

        read = self._add_reading() if work.read else None
        prepare = self._add_preparation(read) if work.prepare else None
        score = self._add_prediction(prepare, work.fit) if work.predict else None
        if work.assess:
            self._add_assessment(read)
        if work.audit:
            self._add_audit(score, prepare if work.retrain else None)
        return self.workflow

    def _add_reading(self) -> Node:
        read = Node(group.ReadConnectomes(cpus=self.jobs.cpus), "read", n_procs=self.jobs.reserved_cpus)
        self.workflow.connect([
            (self.plan, read, [("read", "enabled"), ("source_files", "source_files"),
                               ("edge_cache", "cache_dir"), ("reuse", "reuse")]),
        ])  # fmt: skip
        return read

    def _add_assessment(self, read: Node) -> None:
        assess = Node(group.AssessCohort(), "assess")
        self.workflow.connect([
            (self.plan, assess, [("assess", "enabled"), ("cohort_files", "cohort_files"), ("settings", "settings")]),
            (read, assess, [("edge_dirs", "edge_dirs")]),
            (assess, self.publish, [("stage_dir", "quality_dir")]),
        ])  # fmt: skip

    def _add_preparation(self, read: Node) -> Node:
        prepare = Node(group.PrepareStudy(cpus=self.jobs.cpus), "prepare", n_procs=self.jobs.reserved_cpus)
        self.workflow.connect([
            (self.plan, prepare, [("prepare", "enabled"), ("cohort_file", "cohort_file"), ("settings", "settings"),
                                  ("study_cache", "cache_dir"), ("reuse", "reuse")]),
            (read, prepare, [("edge_dirs", "edge_dirs")]),
        ])  # fmt: skip
        return prepare

    def _add_prediction(self, prepare: Node | None, fits: bool) -> Node:
        score = Node(group.ScorePredictions(), "score")
        self.workflow.connect([
            (self.plan, score, [("predict", "enabled"), ("ready_made_files", "ready_made_files"),
                                ("cohort_file", "cohort_file"), ("settings", "settings")]),
            (score, self.publish, [("stage_dir", "prediction_dir")]),
        ])  # fmt: skip
        if prepare is not None:
            self.workflow.connect(prepare, "study_dir", score, "study_dir")
        if fits:
            interfaces = [group.FitBlocks(job=job, n_jobs=self.jobs.fit) for job in range(self.jobs.fit)]
            self._add_jobs(interfaces, "fit", prepare, score)
        return score

    def _add_audit(self, score: Node | None, prepare: Node | None) -> None:
        """With `prepare`, the audit also trains again."""
        audit = self.settings.audit
        test = Node(group.MatchAndTest(audit=audit), "match_and_test")
        self._give_predictions(test, "audit", score)
        if prepare is None:
            self.workflow.connect(test, "stage_dir", self.publish, "audit_dir")
            return

        score_retraining = Node(group.ScoreRetraining(audit=audit), "score_retraining")
        self._give_predictions(score_retraining, "retrain", score)
        self.workflow.connect([
            (prepare, score_retraining, [("study_dir", "study_dir")]),
            (test, score_retraining, [("stage_dir", "audit_dir")]),
            (score_retraining, self.publish, [("stage_dir", "audit_dir")]),
        ])  # fmt: skip
        interfaces = [group.Retrain(audit=audit, job=job, n_jobs=self.jobs.retrain) for job in range(self.jobs.retrain)]
        for node in self._add_jobs(interfaces, "retrain", prepare, score_retraining):
            self.workflow.connect(test, "matched_file", node, "matched_file")

    def _give_predictions(self, node: Node, step: str, score: Node | None) -> None:
        """Give an audit's node the new predictions where there are any, and else those that OUTPUT holds."""
        self.workflow.connect([
            (self.plan, node, [(step, "enabled"), ("cohort_file", "cohort_file"), ("current_dir", "current_dir")]),
        ])  # fmt: skip
        if score is not None:
            self.workflow.connect(score, "stage_dir", node, "prediction_dir")

    def _add_jobs(self, interfaces: list[BaseInterface], step: str, prepare: Node, scorer: Node) -> list[Node]:
        """Run the jobs of one step after the preparation, and the node that scores them after them all."""
        gather = Node(Merge(len(interfaces)), f"gather_{step}", run_without_submitting=True)
        self.workflow.connect(gather, "out", scorer, "result_files")
        nodes = []
        for number, interface in enumerate(interfaces, 1):
            node = Node(interface, f"{step}_{number:02}", mem_gb=self.jobs.memory_gb)
            self.workflow.connect([
                (self.plan, node, [(step, "enabled")]),
                (prepare, node, [("study_dir", "study_dir")]),
                (node, gather, [("result_files", f"in{number}")]),
            ])  # fmt: skip
            nodes.append(node)
        return nodes
