import importlib.metadata
import io

import joblib
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import cluster, datasets, decomposition, ensemble, linear_model, manifold, model_selection, neighbors, svm, tree
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from statsmodels.stats.multicomp import pairwise_tukeyhsd

np.set_printoptions(precision=4, suppress=True, linewidth=200)
rows, labels = datasets.load_wine(return_X_y=True)
rows = StandardScaler().fit_transform(rows)
for model in (
    linear_model.LogisticRegression(),
    linear_model.SGDClassifier(random_state=0),
    svm.SVC(),
    svm.LinearSVC(),
    neighbors.KNeighborsClassifier(n_jobs=-1),
    neighbors.RadiusNeighborsClassifier(5, algorithm="kd_tree", outlier_label=0),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(20, random_state=0, n_jobs=-1),
    ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=10),
):
    print(type(model).__name__, model_selection.cross_val_score(model, rows, labels, cv=3, n_jobs=-1))
search = model_selection.GridSearchCV(linear_model.Lasso(), {"alpha": [0.01, 0.1]}, n_jobs=4).fit(rows, labels)
joblib.dump(search, file := io.BytesIO())
print(search.best_params_, joblib.load(io.BytesIO(file.getvalue())).predict(rows[:3]))
print(decomposition.PCA(2).fit_transform(rows)[0], round(decomposition.NMF(2, max_iter=2000).fit(abs(rows)).reconstruction_err_, 2))
print(IsotonicRegression().fit_transform(range(4), [1, 3, 2, 4]), cluster.KMeans(3, random_state=0).fit(rows).cluster_centers_[:, 0])
for model in (manifold.TSNE(max_iter=400, random_state=0), manifold.SpectralEmbedding(random_state=0)):
    print(manifold.trustworthiness(rows, model.fit_transform(rows)) > 0.8)
texts = ["the cat sat", "the dog sat", "a cat ran"]
print(make_pipeline(TfidfVectorizer(), linear_model.Ridge()).fit(texts, [1, 2, 3]).predict(["cat sat"]))

for indices in (
    cluster.DBSCAN(2.3).fit_predict(rows),
    cluster.AgglomerativeClustering(3, linkage="single").fit_predict(rows),
    # Which points are noise depends on how the processor's sort breaks ties.
    np.unique(cluster.HDBSCAN(copy=True).fit_predict(rows)) + 1,
    neighbors.BallTree(rows).query(rows[:1], 3)[1],
    neighbors.NearestNeighbors(algorithm="brute").fit(rows).radius_neighbors(rows[:1], 2)[1][0],
    tree.DecisionTreeRegressor(random_state=0).fit(rows, labels).apply(rows),
    LabelEncoder().fit_transform(texts),
    CountVectorizer().fit_transform(texts).toarray(),
):
    print(indices.dtype, (indices * 100_000 * 100_000).sum())

frame = pd.DataFrame({"kind": labels, "a": rows[:, 0], "b": rows[:, 1], "first": (labels == 0) * 1})
fit = smf.ols("a ~ b + C(kind)", frame).fit()
print(fit.summary().tables[1], sm.stats.anova_lm(fit).round(4), sep="\n")
print(smf.logit("first ~ a + b", frame).fit(disp=0).params.to_numpy(), pairwise_tukeyhsd(frame.a, frame.kind).pvalues)
spots = sm.datasets.sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
print(sm.tsa.ARIMA(spots, order=(2, 0, 0)).fit().forecast(2).round(1), sm.tsa.acf(spots, nlags=2))
print(sm.tsa.STL(spots, period=11).fit().trend[:2], sm.nonparametric.lowess(spots, np.arange(len(spots)))[0])
print(*map(importlib.metadata.version, ["numpy", "scikit-learn", "SciPy", "statsmodels"]))
