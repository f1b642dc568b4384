"""What the integration tests ask of the model."""

from headwater.model.column_types import normalise_type


def are_one_type(one, other, scheme):
    return normalise_type(one, scheme) == normalise_type(other, scheme)
