from sklearn.utils.estimator_checks import parametrize_with_checks

from pbie_bayes import PublishedPBIEClassifier, TimeDecayLogisticRegression


@parametrize_with_checks([PublishedPBIEClassifier(), TimeDecayLogisticRegression()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
