"""Times the optional modules at two sizes, on one thread, and prints a Markdown table."""

import dask
import dask.array as da
import gaussgeo as gg
import gaussgeo.dask
import gaussgeo.plot
import gaussgeo.sklearn
import numpy as np
from common import main, normals, seconds, show, table
from matplotlib.figure import Figure


def drawn(plot, *arguments):
    return seconds(lambda: plot(*arguments, ax=Figure().subplots()))


def time_extras(n):
    g, once = normals(n, 3), {"metric": "calvo_oller", "n_jobs": 1}
    lazy = da.from_array(g.means, chunks=(1000, 3)), da.from_array(g.covariances, chunks=(1000, 3, 3))
    classifier = gg.sklearn.KNeighborsClassifier(**once).fit(g, np.arange(n) % 2)
    clusterers = gg.sklearn.KMeans, gg.sklearn.KMedoids, gg.sklearn.KCenter
    return {
        **{f"`{kind.__name__}.fit`": seconds(kind(random_state=0, **once).fit, g) for kind in clusterers},
        "`KNeighborsClassifier.predict`": seconds(classifier.predict, g),
        "`dask.cdist`": seconds(gg.dask.cdist(lazy, lazy, "calvo_oller").compute, scheduler="sync"),
        "`dask.nearest`, k = 8": seconds(dask.compute, gg.dask.nearest(lazy, lazy, 8, "calvo_oller"), scheduler="sync"),
        "`plot.ellipses`": drawn(gg.plot.ellipses, g),
        "`plot.density`": drawn(gg.plot.density, gg.Mixture(np.ones(n), g)),
        "`plot.geodesic`, n/10 steps": drawn(lambda ax: gg.plot.geodesic(g[0], g[1], steps=n // 10, ax=ax)),
    }


def extras(data):
    small, large = time_extras(100), time_extras(4000)
    rows = ([name, show(small[name]), show(large[name])] for name in small)
    table(["d = 3, `calvo_oller`", "n = 100", "n = 4,000"], rows)


if __name__ == "__main__":
    main(__doc__, extras)
