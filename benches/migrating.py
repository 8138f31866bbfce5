"""Runs both sides of each row of code in docs/migrating.md, and checks that they agree. With --data, it also compares
features, class distances and cross-validated accuracy with pyRiemann's on the real sets in DIR/matrices.
"""

import re
from pathlib import Path

import gaussgeo as gg
import gaussgeo.sklearn
import numpy as np
import ot
from common import main, normals, table
from peers import clustering
from pyriemann import artifact_detection, classification, preprocessing, tangentspace, transfer
from pyriemann.geometry import base, distance, geodesic, mean, median
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

PAGE = Path(__file__).parents[1] / "docs/migrating.md"
ESTIMATORS = artifact_detection, classification, clustering, preprocessing, transfer, tangentspace


def rows(data):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    P, Q = (normals(40, 4, seed).covariances * (1 + 20 * y)[:, None, None] for seed in (1, 2))
    a, b, X = normals(5, 3, 1), normals(5, 3, 2), rng.normal(size=(40, 2)) + 30 * y[:, None]
    ws, wt = rng.dirichlet(np.ones(5), 2)
    names = {"np": np, "gg": gg, "ot": ot, "P": P, "Q": Q, "y": y, "g": gg.Gaussians(0, P), "w": rng.random(40), "X": X}
    names |= {"subjects": np.array(list("ab")).repeat(20), "model": GaussianMixture(2).fit(X), "ws": ws, "wt": wt}
    names |= {"ms": a.means, "Cs": a.covariances, "mt": b.means, "Ct": b.covariances, "a": a, "b": b}
    names |= {"p": gg.Mixture(ws, a), "q": gg.Mixture(wt, b)}
    modules = *ESTIMATORS, base, distance, geodesic, mean, median
    theirs = {name: value for module in modules for name, value in vars(module).items()}
    theirs |= {"GaussianMixture": GaussianMixture}
    found = re.findall(r"^\| `([^`]*\([^`]*)` \| `([^`]*)` \|$", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    for left, right in found:
        expected, ours = eval(left, theirs | names), eval(right, vars(gg.sklearn) | names)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5 * np.max(np.abs(expected)), err_msg=left)
    print(f"All {len(found)} rows agree.")


def real(data):
    def row(name):
        arrays = np.load(data / f"matrices/{name}.npz")
        p, y = arrays["covariances"], arrays["labels"]
        pairs = [
            (gg.sklearn.TangentSpace(), tangentspace.TangentSpace()),
            (gg.sklearn.NearestCentroid(), classification.MDM()),
        ]
        gaps = [np.abs(ours.fit_transform(p, y) - theirs.fit_transform(p, y)).max() for ours, theirs in pairs]
        pairs[0] = [make_pipeline(space, LogisticRegression(max_iter=1000)) for space in pairs[0]]
        scores = (" and ".join(f"{cross_val_score(model, p, y).mean():.4f}" for model in pair) for pair in pairs)
        return [f"`{name}`", *(f"{gap:.0e}" for gap in gaps), *scores]

    header = ["Against pyRiemann", "Largest gap: features", "Distances", "Accuracy: tangent space", "Nearest centroid"]
    table(header, map(row, ["eeg_erp", "eeg_motor_imagery", "connectomes_fnc"] if data else []))


if __name__ == "__main__":
    main(__doc__, rows, real)
