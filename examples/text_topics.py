"""Cluster real text as sparse rows, and print each cluster's terms and most typical entries.

The text is the documentation of Python's own library, so nothing is downloaded.
"""

import ast
import sysconfig
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import fastkm

entries = {}
for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            text = ast.get_docstring(node) or ""
            if len(text) > 100:
                entries[f"{path.stem}.{node.name}"] = text

vectorizer = TfidfVectorizer(
    min_df=3, stop_words="english", sublinear_tf=True, token_pattern="[a-z]{3,}"
)
X = vectorizer.fit_transform(entries.values())
result = fastkm.fit(X, 20, metric="cosine")

terms, names = vectorizer.get_feature_names_out(), np.array(list(entries))
print(f"{X.shape[0]:,} entries, {X.shape[1]:,} terms")
for size, center, rows in zip(result.sizes, result.centers, result.exemplars(X, 3), strict=True):
    print(f"\n{size:4}  {' '.join(terms[np.argsort(-center)[:7]])}")
    print(f"      {', '.join(names[rows[rows >= 0]])}")
