from headwater.extractors.sdk.naming import with_lineage
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.scans import Unseen, keep_unseen


def test_a_job_that_was_not_seen_keeps_the_edges_from_its_inputs_to_its_outputs():
    job = Asset(uri="flink://jobs:8081/a", type="Pipeline")
    assets, edges = with_lineage(job, [Edge(from_="x:in", to="x:one"), Edge(from_="x:in", to="x:two")])
    before = Declaration(assets=assets, edges=edges)
    kept = keep_unseen(before, Declaration(), [Unseen(uri=job.uri, below=True)])
    assert kept == before
