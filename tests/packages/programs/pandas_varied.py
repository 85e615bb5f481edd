# Everyday pandas, whose output must be a desktop's.
import io
import pathlib

import numpy as np
import pandas as pd

rows = [f"{n},{'abc'[n % 3]},{n * 40_000 % 7_000_001},{n % 17 / 4},2024-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(5000)]
text = "\ufeffid,shop,cents,weight,day\r\n" + "\r\n".join(rows) + '\r\n5000,"d, e",9000000000,,\r\n'
pathlib.Path("orders.csv").write_bytes(text.encode())
orders = pd.read_csv("orders.csv", parse_dates=["day"])
shops = pd.DataFrame({"shop": ["a", "b", "z"], "city": ["Oslo", "東京", None], "floor": [1, 2, 3]})
print(orders.dtypes, orders.tail(3), orders.describe(), sep="\n")

by_shop = orders.groupby("shop")
print(by_shop.agg(total=("cents", "sum"), mean=("weight", "mean"), n=("id", "size"), kinds=("weight", "nunique")))
print(by_shop["cents"].quantile(0.3), by_shop["cents"].cumsum().tail(2), by_shop["weight"].transform("std").head(2))
print(by_shop.size() * 10**9, by_shop.cumcount().tail(2), by_shop["cents"].idxmax(), by_shop.head(1), by_shop.ngroup().sum())
print(orders.groupby(["shop", orders["day"].dt.quarter])["cents"].sum().unstack())
print(by_shop[["cents"]].apply(lambda group: group.max() - group.min()), by_shop["id"].rank().tail(2), by_shop.nth(1))
for how in ("inner", "left", "right", "outer"):
    joined = orders.merge(shops, on="shop", how=how)
    print(how, joined.shape, joined["cents"].sum(), joined.tail(2), sep="\n")
print(shops.merge(shops, how="cross").shape, shops.join(shops.add_suffix("_2")), pd.concat([shops, shops], keys=["x", "y"]))
print(pd.merge_asof(shops, orders[["id", "cents"]], left_on="floor", right_on="id"))

print(orders.assign(odd=orders["id"] % 2).pivot_table("cents", "shop", "odd", "sum", margins=True), pd.crosstab(orders["shop"], orders["id"] % 2))
print(orders.sort_values(["weight", "cents"], ascending=[False, True]).head(3), orders.nlargest(2, "cents"))
print(orders["shop"].value_counts(), orders.drop_duplicates("shop"), shops.melt("shop"), shops.set_index("shop").stack())
print(orders.query("cents > 6990000 and shop == 'a'"), orders.iloc[np.array([3, 1])], orders.sample(2, random_state=1))
print(pd.cut(orders["weight"], 3).value_counts(), pd.qcut(orders["id"], 2).value_counts(), pd.get_dummies(shops["shop"]))
print(shops["city"].str.upper().fillna("?"), shops["shop"].astype("category").cat.codes, shops["floor"].astype("Int64").shift())
print(pd.Series([[1, 2], [], [3]]).explode(), shops["floor"].repeat(shops["floor"]), shops["floor"].map({1: "one"}))
grown = shops.copy()
grown["last"] = 1
grown.insert(0, "first", 2)
grown.insert(2, "middle", 3.5)
print(grown[["last", "floor", "first"]], grown.iloc[1], grown.take(np.argsort(-grown["floor"].to_numpy())))

daily = orders.dropna().set_index("day").sort_index()["cents"]
print(daily.resample("QE").sum(), daily.rolling(5).mean().tail(2), daily.ewm(span=9).mean().tail(2), daily.diff().tail(2))
print(pd.date_range("2024-03-30", periods=3, tz="Europe/Paris").tz_convert("Asia/Tokyo"), pd.to_datetime("5 June 2021 4pm"))
print(pd.Timestamp("2100-01-01") + pd.DateOffset(months=1), pd.to_timedelta(["1D 2h"]), pd.Period("2024Q1") + 1)
print(orders[["cents", "weight"]].corr().round(9), pd.Series([1, None, 3]).interpolate(), pd.to_numeric(["1", "x"], errors="coerce"))

print(shops.to_csv(), shops.to_json(), shops.to_dict("records"), pd.read_json(io.StringIO(orders.tail(2).to_json(date_format="iso"))))
orders.to_csv("orders.csv.gz", index=False)
orders.to_pickle("orders.pickle")
print(pd.read_csv("orders.csv.gz").shape, pd.read_pickle("orders.pickle").equals(orders), pd.json_normalize([{"a": {"b": 1}}]))
for bad in ("a,b\n1,2\n1,2,3,4\n", ""):
    try:
        pd.read_csv(io.StringIO(bad))
    except ValueError as error:
        print(type(error).__name__, error)
