"""The group level: a few coarse nodes that read one memory-mapped store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Merge, Node, Workflow
from nipype.interfaces.base import BaseInterface

from fairconn.errors import UsageError, suggest
from fairconn.interfaces.audit import MatchAndTest, Retrain, SaveAudit
from fairconn.interfaces.predict import FitBlock, LoadConnectomes, PrepareStudy
from fairconn.interfaces.publish import AssessCohort, GroupReport, SavePredictions
from fairconn.models.fairness.retraining import list_populations
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.settings.grid import Pipeline
from fairconn.settings.levels import DECLARED, names_at
from fairconn.study.group.group_plan import GroupPlan, plan_group
from fairconn.study.group.study import StudyPlan

_MOST_BLOCKS = 64
_BLOCK_SECONDS = 3


def init_group_wf(input_dir: Path | str, output_dir: Path | str, name: str = "group_wf", **settings: Any) -> Workflow:
    """The group level, for embedding. `settings` are the study file's keys. The data must exist when it is built.

    Outputs: analysis_dir, report_file.
    """
    for unknown in set(settings) - names_at("group") - {"grid"}:
        raise UsageError(f"There is no setting {unknown!r}. {suggest(unknown, names_at('group'))}")
    values = {key: DECLARED[key].convert(value) if key in DECLARED else value for key, value in settings.items()}
    return build_group_wf(plan_group(Path(input_dir).resolve(), Path(output_dir).resolve(), values), name)


def build_group_wf(plan: GroupPlan, name: str = "group_wf") -> Workflow:
    """Only the stages that the analysis's folder lacks get nodes."""
    workflow, stages = Workflow(name), []
    report = Node(GroupReport(), "report")
    if plan.cohort:
        assess = AssessCohort(plan_file=plan.store / "plan.pickle", cache=str(plan.cache), cpus=plan.cpus)
        stages.append(Node(assess, "assess_cohort", n_procs=plan.cpus))
    if plan.study:
        prepare = (
            _add_preparation(workflow, plan)
            if plan.study.sources and (plan.predicts or (plan.audit and plan.audit.settings.retrains))
            else None
        )
        stages += [_add_prediction(workflow, plan, plan.study, prepare)] if plan.predicts else []
        stages += _add_audit(workflow, plan, prepare) if plan.audit else []
    stages.append(report)
    previous = None
    for node in stages:
        # Passing the folder along makes each stage wait for the files of the one before.
        if previous is None:
            node.inputs.analysis_dir = str(plan.folder.path)
        else:
            workflow.connect(previous, "analysis_dir", node, "analysis_dir")
        previous = node if "analysis_dir" in node.outputs.copyable_trait_names() else previous
    outputnode = Node(IdentityInterface(["analysis_dir", "report_file"]), "outputnode")
    outputnode.inputs.analysis_dir = str(plan.folder.path)
    workflow.connect(report, "report_file", outputnode, "report_file")
    return workflow


def _add_preparation(workflow: Workflow, plan: GroupPlan) -> Node:
    load = Node(LoadConnectomes(store=plan.store, cache=str(plan.cache), cpus=plan.cpus), "load", n_procs=plan.cpus)
    prepare = Node(PrepareStudy(store=plan.store, cpus=plan.cpus), "prepare", n_procs=plan.cpus)
    # Its arrays lie outside its own folder, where Nipype's cache would not miss them.
    prepare.overwrite = None if (plan.store / "design.pickle").exists() else True
    workflow.connect(load, "edge_files", prepare, "edge_files")
    return prepare


def _gather(
    workflow: Workflow, prepare: Node | None, blocks: Sequence[BaseInterface], sink: Node, plan: GroupPlan
) -> list[Node]:
    """Run blocks after the preparation, and hand their results to the sink in order."""
    merge = Node(Merge(len(blocks)), f"{sink.name}_gather", run_without_submitting=True)
    # The shared arrays count once, spread over the workers that could run at a time.
    memory = plan.memory_gb[1] + plan.memory_gb[0] / plan.cpus
    nodes = [
        Node(block, f"{type(block).__name__.lower()}_{number:03}", mem_gb=memory) for number, block in enumerate(blocks)
    ]
    workflow.connect([(prepare, node, [("store", "store")]) for node in nodes])
    workflow.connect([(node, merge, [("result_file", f"in{number}")]) for number, node in enumerate(nodes, 1)])
    workflow.connect(merge, "out", sink, "result_files")
    return nodes


def _add_prediction(workflow: Workflow, plan: GroupPlan, study: StudyPlan, prepare: Node | None) -> Node:
    save = Node(SavePredictions(store=plan.store), "save_predictions")
    if study.extras.apply_model:
        workflow.connect(
            [
                (prepare, save, [("store", "store")]),
                (workflow.get_node("load"), save, [("edge_files", "edge_files")]),
            ]
        )
    elif prepare:
        counts = [count_blocks(study, pipeline) for pipeline in study.pipelines]
        blocks = [
            FitBlock(pipeline=number, block=(block, count))
            for number, count in enumerate(counts)
            for block in range(count)
        ]
        _gather(workflow, prepare, blocks, save, plan)
    return save


def _add_audit(workflow: Workflow, plan: GroupPlan, prepare: Node | None) -> list[Node]:
    assert plan.audit and plan.study
    test = Node(MatchAndTest(store=plan.store, audit_file=plan.audit_file), "match_and_test")
    save = Node(SaveAudit(store=plan.store, audit_file=plan.audit_file), "save_audit")
    workflow.connect(test, "result_file", save, "audited_file")
    if plan.audit.settings.retrains:
        count = count_blocks(plan.study, plan.study.main, len(list_populations(plan.audit.settings)) / 4)
        comparisons = range(len(plan.audit.comparisons))
        blocks = [
            Retrain(audit_file=plan.audit_file, comparison=c, block=(block, count))
            for c in comparisons
            for block in range(count)
        ]
        for node in _gather(workflow, prepare, blocks, save, plan):
            workflow.connect(test, "result_file", node, "audited_file")
    return [test, save]


def count_blocks(study: StudyPlan, pipeline: Pipeline, effort: float = 1) -> int:
    """From the work alone, never the number of workers, so that sums and caches do not depend on that."""
    settings, model = pipeline.prediction, get_solver(pipeline.prediction.model)
    (n_people, n_targets), n_regions = study.targets.shape, len(study.regions[pipeline.sources])
    n_splits = len(study.relations.joined(study.relations.persons).splits(settings))
    width = min(n_people, n_regions if pipeline.regional else n_regions**2 / 2)
    per_fit = 1e-3 + 1.5e-10 * n_people * width**2 + 2e-12 * n_people**2 * n_targets * count_draws(model, settings)
    seconds = (
        effort * n_splits * per_fit * (n_regions if pipeline.regional else 1) * (1 if model.has_closed_form else 5)
    )
    most = n_regions if pipeline.regional else n_splits
    # Powers of two keep any usual number of workers busy to the end.
    return min(2 ** int(2 * seconds / _BLOCK_SECONDS).bit_length(), _MOST_BLOCKS, most)
