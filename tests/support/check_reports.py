"""Reports of `headwater check`, made without a catalog."""

from headwater.model.responses.check import CheckReport, Hit, SchemaChange


def change(text, *, breaking=True):
    """Has the text in every place that can hold a user's."""
    return SchemaChange(
        id=f"column-dropped:{text}",
        kind="column-dropped",
        asset="x:a",
        message=f"Said {text}",
        breaking=breaking,
        hits=[Hit(uri=f"x:{text}", column=text, type="Dashboard")],
        owners=[text],
    )


def failed_report(*changes, **fields):
    return CheckReport(passed=False, summary="Failed.", changes=changes, **fields)
