import json

from manyway.cli.options import (
    AsJson,
    Coverage,
    Engine,
    FalseReject,
    Images,
    LabelColumn,
    ModelPath,
    PathColumn,
    Report,
    Strict,
    labelled,
)
from manyway.cli.text import print_facts
from manyway.errors import strictly
from manyway.rates import COVERAGE, FALSE_REJECT


def evaluate(
    model: ModelPath,
    images: Images,
    as_json: AsJson = False,
    report: Report = None,
    false_reject: FalseReject = FALSE_REJECT,
    coverage: Coverage = COVERAGE,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
) -> None:
    """Score a model on labelled pictures that it has not seen."""
    from manyway.fitting import evaluation
    from manyway.fitting.answers import Question
    from manyway.fitting.model import Model
    from manyway.report.figures import evaluation_figures
    from manyway.report.page import check_report_path, write_report

    question = Question(false_reject=false_reject, coverage=coverage)
    opened = Model.load(model, engine)
    if report:
        check_report_path(report)
    with strictly(strict):
        queries = labelled(images, path_column, label_column, opened)
        result = evaluation.evaluate(opened, queries.paths, queries.labels, question)
    if as_json:
        print(json.dumps(result.as_dict(), indent=2))
    else:
        print_facts(evaluation_figures(result))
    if report:
        write_report(result, report, title=model.name)
