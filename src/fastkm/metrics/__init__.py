"""Scores for a clustering: from the rows alone, or against true labels.

Labels may be any values, text too. Where results are given per label, labels are in sorted order.
"""

from ._agreement import Majority, adjusted_rand, contingency, majority_labels, nmi, purity
from ._scatter import calinski_harabasz, davies_bouldin, inertia
from ._silhouette import silhouette, silhouette_samples

__all__ = [
    "Majority",
    "adjusted_rand",
    "calinski_harabasz",
    "contingency",
    "davies_bouldin",
    "inertia",
    "majority_labels",
    "nmi",
    "purity",
    "silhouette",
    "silhouette_samples",
]
