import pytest

from streamborn import BornLayerClassifier, SphereLogisticRegression


@pytest.fixture(params=[BornLayerClassifier, SphereLogisticRegression], ids=["layer", "sphere"])
def estimator(request):
    return request.param
