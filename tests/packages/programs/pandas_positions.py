import numpy as np
import pandas as pd

rng = np.random.default_rng(1)
frame = pd.DataFrame({"k": rng.choice(list("abcd"), 60), "j": rng.integers(0, 5, 60), "x": rng.random(60).round(3)})
frame["t"] = pd.date_range("2026-01-01", periods=60, freq="7h")
index, groups, nested = pd.Index(list("abcd")), frame.groupby("k"), frame.set_index(["k", "j"]).sort_index()
for positions in [
    pd.factorize(frame.k)[0],
    pd.factorize(frame.x, sort=True)[0],
    pd.cut(frame.x, 4, labels=False),
    pd.qcut(frame.x, 4, labels=False),
    index.get_indexer(["d", "z"]),
    pd.Index(frame.k).get_indexer_non_unique(["d"])[0],
    pd.interval_range(0, 4).get_indexer([3.5]),
    pd.Index(frame.t).get_indexer([pd.Timestamp("2026-01-09")], method="nearest"),
    index.join(index[::-1][:3], how="outer", return_indexers=True)[2],
    frame.x.argsort(),
    frame.x.sort_values().searchsorted([0.9]),
    groups.ngroup(),
    groups.cumcount(),
    groups.size(),
    groups.j.nunique(),
    groups.indices["d"],
    frame.j.astype("Int32").sum(),
    frame.k.str.len(),
]:
    positions = np.asarray(positions)
    print(positions.dtype, (positions * 10**9).max())

for result in [
    groups.x.agg(["sum", "idxmax", "median", "first"]),
    groups.x.rank() + groups.x.shift() + groups.x.cumsum() + groups.x.transform("mean") + groups.x.ffill(),
    groups.x.rolling(2).mean(),
    groups.x.quantile(0.3),
    groups.head(2),
    groups.value_counts(["j"]),
    frame.merge(frame, on=["k", "j"], how="outer"),
    pd.merge_asof(frame, frame, on="t", by="k"),
    frame.pivot_table("x", "k", "j"),
    nested.groupby(level=[0, 1]).x.sum().unstack().stack(),
    nested.loc[(["a", "c"], slice(1, 3)), :],
    pd.crosstab(frame.k, frame.j),
    pd.concat([frame, frame[["x", "k"]]]).drop_duplicates(),
    pd.get_dummies(frame.k),
    frame.melt("k", ["j", "x"]),
    frame.resample("2D", on="t").x.sum(),
    frame.sort_values(["k", "x"]).nlargest(5, "j"),
    frame.assign(c=frame.k.astype("category"), l=frame.j.map(range)).explode("l").set_index("c").reset_index(),
    frame.drop(columns="j").reindex(range(50, 70)).bfill(),
]:
    result = result.round(6) if result.ndim == 1 else result
    print(result.shape, int(pd.util.hash_pandas_object(pd.Series([result.to_string()])).iloc[0]))
