import pytest

from pbie_bayes import BaggedBinningRegressor, BinningRegressor, InputError, datasets
from pbie_bayes.checks import crosscheck_bins

TABLE = datasets.load_faithful()
X, Y = TABLE[["waiting"]], TABLE["eruptions"]


def test_the_ecdf_and_both_venn_edges_are_dirichlet_means():
    found = crosscheck_bins(BinningRegressor(n_bins=3), X, Y).to_dataframe()
    assert found.groupby("family").size().to_dict() == {
        "dirichlet": 3,
        "ecdf": 12,
        "venn_lower": 12,
        "venn_upper": 12,
    }
    assert set(found["verdict"]) == {"agrees"}


def test_a_band_that_forgets_the_new_response_disagrees():
    class Collapsed(BinningRegressor):
        def predict_venn_band(self, X, t):
            return self.predict_cdf(X, t), self.predict_cdf(X, t)

    found = crosscheck_bins(Collapsed(n_bins=3), X, Y).to_dataframe()
    assert set(found["family"][found["verdict"] == "disagrees"]) == {"venn_lower", "venn_upper"}


def test_many_partitions_have_no_bins_to_check():
    with pytest.raises(InputError, match="one partition"):
        crosscheck_bins(BaggedBinningRegressor(), X, Y)
