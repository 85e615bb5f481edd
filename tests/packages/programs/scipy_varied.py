import io
import multiprocessing

import numpy as np
import pandas as pd
from scipy import cluster, fft, integrate, interpolate, linalg, ndimage, optimize, signal, sparse, spatial, special, stats
from scipy import io as files

if "fork" in multiprocessing.get_all_start_methods():
    multiprocessing.set_start_method("fork")
np.set_printoptions(precision=5, suppress=True, linewidth=200)
random = np.random.default_rng(0)
x, y, a = random.normal(size=200), random.normal(size=200), random.normal(size=(6, 6))
points = np.c_[x, y]


def show(name, *values):
    print(name, *(np.array(value, float).ravel()[:6].round(5) + 0 for value in values))


show("tests", stats.ttest_ind(x, y), stats.spearmanr(x, y), stats.kendalltau(x, y), stats.weightedtau(x, y)[0])
show("more tests", stats.shapiro(x), stats.mannwhitneyu(x, y), stats.ks_2samp(x, y), stats.chi2_contingency([[9, 4], [3, 7]])[:2])
show("distributions", stats.beta.ppf(0.3, 2, 5), stats.binom.cdf(3, 10, 0.4), stats.gamma.fit(x * x, floc=0), stats.norm.rvs(size=2, random_state=1))
show("callbacks", stats.studentized_range.cdf(3, 3, 12), stats.geninvgauss.cdf(1, 2, 3), stats.qmc.Sobol(2, rng=1).random(2))
show("pandas", pd.Series(x).corr(pd.Series(y), method="spearman"), pd.Series([1, None, 9, 16, 25]).interpolate("cubic"))
show("special", special.gamma(4.5), special.jv(1, 2.5), special.erfinv(0.3), special.comb(60, 30, exact=True) % 999, special.factorial([20]) % 997)
show("linalg", linalg.expm(a), linalg.lu(a)[2], linalg.svdvals(a), np.sort(linalg.eigvals(a, a.T).real), linalg.solve(a, x[:6]))
show("schur", linalg.schur(a, sort="lhp")[2], linalg.sqrtm(a @ a.T), linalg.eigh(a + a.T)[0], linalg.blas.zdotc([1j], [2j]).real)
show("optimize", optimize.minimize(optimize.rosen, [0, 0], method="L-BFGS-B").x.round(3), optimize.brentq(np.cos, 0, 2))
show("fit", optimize.curve_fit(lambda t, k, m: k * t + m, x, y)[0], optimize.linear_sum_assignment(a)[1])
show("programs", optimize.linprog([-1, -2], [[1, 1], [1, 3]], [4, 6]).x, optimize.milp([-1, -1], constraints=([[2, 3]], 0, 7.5), integrality=1).fun)
show("integrate", integrate.quad(np.exp, 0, 1)[0], integrate.solve_ivp(lambda t, v: -v, (0, 1), [1], "LSODA", rtol=1e-9, atol=1e-9).y[0, -1])
show("interpolate", interpolate.CubicSpline(range(6), x[:6])(2.5), interpolate.griddata(points, x, [0, 0]), interpolate.UnivariateSpline(range(200), x)(9))
show("signal", signal.filtfilt(*signal.butter(3, 0.2), x), fft.rfft(x, workers=4).real, ndimage.gaussian_filter(a, 1), ndimage.label(a > 0)[1])
matrix = sparse.random_array((50, 50), density=0.1, rng=1, format="csc") + sparse.eye_array(50)
show("sparse", sparse.linalg.spsolve(matrix, x[:50]), sparse.linalg.svds(matrix, 2, rng=1)[1], sparse.csgraph.dijkstra(matrix, indices=0))
show("spatial", spatial.ConvexHull(points).volume, cluster.hierarchy.linkage(points, "ward")[-1], spatial.distance.pdist(points))
show("workers", optimize.differential_evolution(optimize.rosen, [(0, 2)] * 2, rng=1, workers=-1, updating="deferred").x.round(3))

for indices in (
    signal.find_peaks(x)[0],
    spatial.KDTree(points).query(points[:3], 2, workers=-1)[1],
    spatial.Voronoi(points).point_region,
    stats.contingency.crosstab(x > 0, y > 0).count,
    stats.mode(x.round()).count,
    stats.poisson.rvs(5, size=3, random_state=1),
    optimize.isotonic_regression(x).blocks,
    ndimage.value_indices((a > 0) * 1)[1][0],
    sparse.lil_array(a).count_nonzero(axis=0),
):
    print(indices.dtype, (indices * 100_000 * 100_000).ravel()[:3])

files.savemat(file := io.BytesIO(), {"n": [3_000_000_000]})
files.mmwrite(market := io.BytesIO(), np.array([[3_000_000_000]]))
print(files.loadmat(file)["n"], files.mmread(io.BytesIO(market.getvalue())))
for attempt in (
    lambda: linalg.cholesky(-np.eye(2)),
    lambda: spatial.Delaunay([[0, 0], [1, 1], [2, 2]]),
    lambda: sparse.linalg.splu(sparse.csc_array((2, 2))),
    lambda: integrate.quad(lambda t: 1 / 0, 0, 1),
    lambda: optimize.brentq(lambda t: [][0], 0, 1),
    lambda: files.mmread(io.BytesIO(b"nonsense\n")),
):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__)
