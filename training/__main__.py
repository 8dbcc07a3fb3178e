"""python -m training DATA WORK: makes the built-in model's weights. Run again, it goes on from where it stopped."""

import argparse
from pathlib import Path

from ooc_stream.predictors.builtin import classifier
from ooc_stream.predictors.builtin.network import Network as Exported
from training import fairness, gaps, recipes
from training.export import export


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("work", type=Path, help="a folder for checkpoints and the teacher's scores")
    parser.add_argument("--out", type=Path, default=classifier.WEIGHTS, help="where the weights go")
    data, work, out = vars(parser.parse_args()).values()
    for folder in work, out:
        folder.mkdir(parents=True, exist_ok=True)

    network, file = recipes.ENGLISH.trained(data, work), out / classifier.ENGLISH.name
    export(network, file)
    exported = Exported(file)
    sample, anchors = fairness.Sample.measured(exported, data, work), fairness.Sample.anchors(exported, data, work)
    gaps.report(sample, anchors)
    export(network, file, fairness.fit(sample, anchors).applied(exported.head))
    export(recipes.MULTILINGUAL.trained(data, work), out / classifier.MULTILINGUAL.name)


main()
