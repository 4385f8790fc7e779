"""A pytest plugin: scikit-learn's own k-means tests then run on fastkm.KMeans."""

import sklearn.cluster

import fastkm

sklearn.cluster.KMeans = fastkm.KMeans
