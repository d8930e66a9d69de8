"""Say in one line how good a model is, from its scores on the test set."""

from typing import Literal, NamedTuple

from hopvec.training.evaluator import Scores
from hopvec.training.metrics import CHANCE_AUC, estimate_auc_standard_error
from hopvec.training.splits import DataSplit

_MIN_GOOD_MARGIN = 0.3  # of the range from chance to 1


class Verdict(NamedTuple):
    level: Literal["good", "weak", "poor", "unscored"]
    text: str


def judge_scores(scores: Scores, raw_scores: Scores, split: DataSplit) -> Verdict:
    """Compare the test `scores` of a model with chance, and with those of its features alone."""
    if split.targets:
        metric, name, count = "precision", "P@10", len(split.test.labeled_rows)
        chance = _compute_chance_precision(split)
    elif "links" in scores:
        metric, name, count, chance = "links", "link score", split.test.edges.shape[1], CHANCE_AUC
    else:
        return Verdict("unscored", "Not scored: there are too few relationships for a test set.")
    score, raw_score = scores[metric], raw_scores[metric]
    error = 2 * estimate_auc_standard_error(count)
    comparison = (
        f"its {name} is {score:.0%}, against {raw_score:.0%} for the properties alone and "
        f"{chance:.0%} by chance"
    )
    if score <= chance + error:
        consequence = "The vectors do not predict the target"
        if not split.targets:
            consequence = "Nothing confirms these vectors, so inspect some results before use"
        return Verdict("poor", f"Poor, no better than chance: {comparison}. {consequence}.")
    if score < raw_score - error:
        return Verdict("weak", f"Weak, below the properties alone: {comparison}.")
    if score - chance < _MIN_GOOD_MARGIN * (1 - chance):
        return Verdict("weak", f"Weak: {comparison}.")
    return Verdict("good", f"Good: {comparison}.")


def _compute_chance_precision(split: DataSplit) -> float:
    """Return the mean Jaccard index of the classes of a test node and of any training node."""
    assert split.targets
    queries = split.targets.y[split.test.labeled_rows].astype(float)
    references = split.targets.y[split.train_index[:1000]].astype(float)
    intersections = queries @ references.T
    unions = queries.sum(axis=1)[:, None] + references.sum(axis=1) - intersections
    return float((intersections / unions.clip(min=1)).mean())
