import shutil

import pytest
import yaml

from dev import ROOT, tools
from dev.shell import run

RULES = ROOT / "charts/headwater/files/alerts.yaml"
HEALTHY = {
    "headwater_leader": "1x120",
    "headwater_last_sweep_timestamp_seconds": "0+60x120",
    "headwater_sweep_held_objects": "0x120",
    "headwater_unwatched_objects": "0x120",
    "headwater_queue_depth": "0x120",
    'headwater_objects_not_ready{reason="Suspended"}': "3x120",
}


@pytest.mark.skipif(not shutil.which("apt-get"), reason="promtool comes from Debian's packages")
@pytest.mark.parametrize(
    ("trouble", "firing"),
    [
        ({}, None),
        ({"headwater_leader": "0x120"}, "HeadwaterHasNoLeader"),
        ({"headwater_leader": "1x10"}, "HeadwaterHasNoLeader"),
        ({'headwater_objects_not_ready{reason="CatalogUnavailable"}': "1x120"}, "HeadwaterCatalogUnavailable"),
        ({'headwater_objects_not_ready{reason="Conflict"}': "1x120"}, "HeadwaterObjectsNotReady"),
        ({"headwater_sweep_held_objects": "30x120"}, "HeadwaterSweepHeldBack"),
        ({"headwater_unwatched_objects": "1x120"}, "HeadwaterObjectsNotWatched"),
        ({"headwater_last_sweep_timestamp_seconds": "0x120"}, "HeadwaterSweepOverdue"),
        ({"headwater_queue_depth": "500x120"}, "HeadwaterQueueBacklog"),
    ],
)
def test_each_trouble_fires_its_alert_and_no_other(tmp_path, trouble, firing):
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "100m",
        "exp_samples": [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else [],
    }
    series = [{"series": name, "values": values} for name, values in (HEALTHY | trouble).items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    assert "SUCCESS" in run(tools.prometheus() / "promtool", "test", "rules", tmp_path / "test.yaml")
