import json
from dataclasses import asdict

from manyway.cli.options import AsJson, Engine, Images, ModelPath


def evaluate(
    model: ModelPath, images: Images, as_json: AsJson = False, engine: Engine = "auto"
) -> None:
    """Score a model on labelled pictures that it has not seen."""
    from manyway.benchmark import evaluation
    from manyway.fitting.model import Model
    from manyway.images.labelled import find_labelled

    opened = Model.load(model, engine)
    queries = find_labelled(images, set(evaluation.label_names(opened)))
    result = evaluation.evaluate(opened, queries)
    if as_json:
        print(json.dumps(asdict(result), indent=2))
        return
    print(f"Classes            {result.classes:,}")
    print(f"Pictures           {result.images:,}")
    print(f"Accuracy           {result.accuracy:.1%}")
    print(f"Top 5              {result.top5:.1%}")
    print(f"Called known       {result.known:.1%}")
    print(f"Calibration error  {result.ece:.3f}")
