"""python listings_map.py LISTINGS.csv: clusters homes by place and price. Writes listings.html.

The file needs latitude, longitude and price columns, as Inside Airbnb's listings have.
"""

import sys

import numpy as np

import fastkm
from fastkm import io, plot

homes = io.read_dataset(sys.argv[1], columns="latitude,longitude,price")
latitude, longitude, price = homes.X.T
# A few very dear homes would set the scale of raw prices.
result = fastkm.fit(np.column_stack([latitude, longitude, np.log1p(price)]), 8, scale=True)
means = np.bincount(result.labels, price) / result.sizes

world = plot.cluster_map(
    latitude, longitude, result.labels, means[:, None], ["price"], heat=price, heat_name="price"
)
plot.save(world, "listings.html")
print(homes, "Mean prices:", means.round(), sep="\n")
