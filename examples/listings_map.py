"""python listings_map.py LISTINGS.csv: clusters homes by place and price. Writes listings.html.

The file needs latitude, longitude and price columns, as Inside Airbnb's listings have.
"""

import sys

import fastkm
from fastkm import io, plot

homes = io.read_dataset(sys.argv[1], columns="latitude,longitude,price")
scaling = fastkm.Scaling.of(homes.X)
result = fastkm.fit(scaling.apply(homes.X), 8, tol=0)
means = scaling.undo(result.centers)

latitude, longitude, price = homes.X.T
world = plot.cluster_map(
    latitude, longitude, result.labels, means, homes.columns, heat=price, heat_name="price"
)
plot.save(world, "listings.html")
print(homes, "Mean prices:", means[:, 2].round(), sep="\n")
