import pytest

from headwater.controller.runtime.cache import Key
from headwater.controller.runtime.holds import emptied_namespaces


@pytest.mark.parametrize(
    ("tenants", "held"),
    [
        ({"a": (20, 20)}, {}),
        ({"a": (21, 22)}, {"a": "NamespaceEmptied"}),
        ({"a": (30, 60)}, {}),
        ({"a": (60, 61), "b": (1, 8)}, {"a": "NamespaceEmptied"}),
        ({"a": (21, 25), "b": (0, 1000)}, {"a": "NamespaceEmptied"}),
        ({"a": (60, 60), "b": (2, 2), "c": (0, 2), "d": (0, 2)}, {"a": "NamespaceEmptied"}),
        (dict.fromkeys("abcdefg", (3, 3)), dict.fromkeys("abcdefg", "ClusterEmptied")),
        ({"a": (15, 15), "b": (15, 15), "c": (1, 500)}, dict.fromkeys("abc", "ClusterEmptied")),
        (dict.fromkeys("abcdefg", (3, 30)), {}),
    ],
)
def test_whose_missing_objects_are_a_mass_deletion(tenants, held):
    """Each tenant has lost so many of so many."""

    def keys(which):
        return [
            Key("DataAsset", name, str(number)) for name, sizes in tenants.items() for number in range(sizes[which])
        ]

    assert emptied_namespaces(stored=keys(1), missing=keys(0)) == held
