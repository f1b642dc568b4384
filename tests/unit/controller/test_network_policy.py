import pytest

from headwater.controller.jobs.network_policy import ISOLATED_LABEL, ISOLATED_LABELS, allows_more_than_dns

LABELS = {"team": "shop"} | ISOLATED_LABELS


def lets_out(**spec):
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]} | spec
    return allows_more_than_dns({"spec": spec}, LABELS, (5353,))


@pytest.mark.parametrize(
    ("egress", "expected"),
    [
        ([{}], True),
        ([{"to": [{"podSelector": {}}]}], True),
        ([{"ports": [{"port": 53}, {"port": 5432}]}], True),
        ([{"ports": [{"port": 53, "endPort": 6000}]}], True),
        ([{"ports": [{"protocol": "TCP"}]}], True),
        ([{"ports": [{"port": "postgres"}]}], True),
        ([{"ports": [{"port": 53}]}, {"ports": [{"port": 5353}, {"port": "dns"}]}], False),
        ([], False),
    ],
)
def test_only_dns_is_harmless(egress, expected):
    assert lets_out(egress=egress) is expected


def test_a_policy_for_incoming_traffic_opens_no_way_out():
    assert not lets_out(policyTypes=["Ingress"])


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"matchLabels": {"team": "shop"}}, True),
        ({"matchLabels": {"team": "shop", "app": "web"}}, False),
        ({"matchExpressions": [{"key": "team", "operator": "In", "values": ["bi", "shop"]}]}, True),
        ({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["shop"]}]}, False),
        ({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}, True),
        ({"matchExpressions": [{"key": "app", "operator": "Exists"}]}, False),
        ({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, True),
        ({"matchExpressions": [{"key": ISOLATED_LABEL, "operator": "DoesNotExist"}]}, False),
    ],
)
def test_a_policy_counts_if_it_selects_the_pod(selector, expected):
    assert lets_out(podSelector=selector) is expected
