"""A fit, a save and a short sample, to be run on the oldest versions that the package allows."""

import io

import numpy as np
import pandas as pd

import pbie_bayes as pb
from pbie_bayes.report import write_report

rng = np.random.default_rng(0)
x = rng.normal(size=80)
rows = pd.DataFrame({"x": x, "ward": rng.choice(["a", "b"], 80), "y": x + rng.normal(size=80) > 0})
rows.to_parquet(parquet := io.BytesIO())
table = pb.read_table(rows.to_csv(sep=";", decimal=",", index=False).encode(), "rows.csv")
pd.testing.assert_frame_equal(table, pb.read_table(parquet.getvalue(), "rows.parquet"))

X, y = table[["x", "ward"]], table["y"]
model = pb.PBIEClassifier().fit(X, y)
pb.save(model, "model.nc")
np.testing.assert_array_equal(pb.load("model.nc").predict_proba(X), model.predict_proba(X))

base = pb.TimeDecayLogisticRegression()
result = pb.crosscheck(base, X[["x"]], y, draws=200, tune=200, chains=2, random_state=0)
assert "disagrees" not in result["crosscheck"]["verdict"].values
pb.save(result, "result.nc")
write_report(pb.load("result.nc"), "report.html")
print("The oldest versions fit, save, sample and draw.")
