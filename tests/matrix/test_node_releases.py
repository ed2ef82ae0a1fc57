"""The releases of Node.js that conda-forge has."""

import pytest
from node_cases import NodeCases
from releases import install


class TestReleases(NodeCases):
    @pytest.fixture(params=[20, 22, 24, 25, 26])
    def node(self, request):
        return install(f"nodejs-{request.param}", f"nodejs={request.param}") / "bin" / "node"
